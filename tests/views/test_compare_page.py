"""The page of `compare`, in a real browser."""

import comparing as c
import numpy as np
from support import ulpine

MARKUP = "</script><b id=planted>&amp;</b>"


def open_page(browser, folder, a, b):
    page = folder / "page.html"
    document = ulpine("compare", *c.saved_pair(folder, a, b), "--html", page, "--json").json
    browser.open(page)
    return document


def test_loss_is_plotted_against_depth(browser, tmp_path):
    a = c.encoder()
    layers = open_page(browser, tmp_path, a, c.dynamic_int8(a, tmp_path))["layers"]
    assert browser.texts("h1 .badge") == ["ok"]
    paths = browser.run(
        "[...document.querySelectorAll('.plot path')].map((p) => p.getAttribute('d'))"
    )
    assert paths[0].count("L") + 1 == sum(layer["sqnr_db"] != "inf" for layer in layers) > 5
    worst = min(layers, key=lambda layer: float(layer["own_sqnr_db"]))
    assert browser.texts("tbody code")[:2] == ["logits", worst["b"]]


def test_a_difference_names_both_nodes_as_text(browser, tmp_path):
    b = c.with_weight(c.encoder(), "wq", np.transpose)
    b.graph.node[0].name = MARKUP
    open_page(browser, tmp_path, c.encoder(), b)
    assert browser.texts("dd code") == ["make_q", MARKUP]
    assert browser.run("document.getElementById('planted')") is None
