"""What each verb's page shows, in a real browser."""

import json
import shutil
import sqlite3

import numpy as np
import onnx
import pytest
from faulty import buried
from support import EXAMPLES, ROOT, adder, command_backend, save, ulpine, write_model

PAD = EXAMPLES / "pad-maxpool.onnxtxt"
MARKUP = "</script><!--<b id=planted>&amp;{0}'\"</b>"

# The middle of each cell of the map in one colour, in the window's coordinates.
CELLS = """[...document.querySelectorAll(".map path[fill='var(--l%d)']")].flatMap((path) =>
    [...path.getAttribute("d").matchAll(/M(\\S+) (\\S+?)h(\\S+?)v(\\S+?)h/g)].map(
        ([, x, y, w, h]) => new DOMPoint(+x + w / 2, +y + h / 2)
            .matrixTransform(path.getScreenCTM()))
    ).map(({x, y}) => [x, y])"""
BEYOND, FAR_BEYOND = 5, 6


@pytest.fixture
def page_of(browser, tmp_path):
    """Runs a verb with --html, opens the page, and gives the verb's JSON."""

    def run(*args):
        outcome = ulpine(*args, "--html", tmp_path / "pages" / "page.html", "--json")
        assert outcome.code != 2, outcome
        browser.open(tmp_path / "pages" / "page.html")
        return outcome.json

    return run


def tips_of(browser, level):
    return [browser.tip_at(*cell)[0] for cell in browser.run(CELLS % level)]


def identity_check(folder, x, got):
    kind = {"float32": "float", "int64": "int64"}[x.dtype.name] + str(list(x.shape))
    model = write_model(folder / "m.onnxtxt", f"g ({kind} x) => ({kind} y) {{ y = Identity(x) }}")
    return (
        "check",
        model,
        "--input",
        save(folder / "x.npy", x),
        "--got",
        save(folder / "y.npy", got),
    )


def test_the_map_shows_exactly_the_wrong_elements(browser, page_of, tmp_path):
    x = np.arange(1, 61, dtype=np.float32).reshape(1, 3, 4, 5)
    got = x.copy()
    got[0, 1, 2, 3], got[0, 2, 0, 4] = -7, np.nan
    page_of(*identity_check(tmp_path, x, got))
    assert browser.texts("h1 .badge") == ["wrong"]
    assert "2 of 60 elements wrong" in browser.text()
    assert [tip.splitlines()[:2] for tip in tips_of(browser, FAR_BEYOND)] == [
        ["[0,1,2,3]", "got -7, exact 34"],
        ["[0,2,0,4]", "got NaN, exact 45"],
    ]
    assert len(browser.run(CELLS % 0)) == 58
    assert browser.texts(".notice") == []


@pytest.mark.parametrize("shape", [(300_000,), (3, 400, 300), (1, 700, 1, 1), (500, 9, 9)])
def test_one_wrong_element_shows_in_a_large_tensor(browser, page_of, tmp_path, shape):
    x = np.ones(shape, np.float32)
    got = x.copy()
    place = np.unravel_index(x.size * 5 // 7, shape)
    got[place] = 2
    page_of(*identity_check(tmp_path, x, got))
    (tip,) = tips_of(browser, FAR_BEYOND)
    first = json.loads(tip.splitlines()[0].removeprefix("from "))
    assert all(
        0 <= at - start <= size // 40 for at, start, size in zip(place, first, shape, strict=True)
    )
    assert (tmp_path / "pages" / "page.html").stat().st_size < 200_000


def test_large_integers_keep_their_digits(browser, page_of, tmp_path):
    x = np.array([2**62 + 1, 5])
    page_of(*identity_check(tmp_path, x, x + [1, 0]))
    assert f"got {2**62 + 2}, exact {2**62 + 1}" in browser.text()
    assert f"got {2**62 + 2}" in tips_of(browser, FAR_BEYOND)[0]


def test_a_tolerance_is_the_band(browser, page_of, tmp_path):
    x = np.zeros(4, np.float32)
    got = np.float32([0, 0.05, 0.5, 3])
    page_of(*identity_check(tmp_path, x, got), "--atol", 1, "--rtol", 0)
    assert "what the tolerance allows" in browser.text()
    assert [tips_of(browser, level)[0][:3] for level in (0, 1, 2, BEYOND)] == [
        "[0]",
        "[1]",
        "[2]",
        "[3]",
    ]


def test_a_check_of_several_puts_findings_first(browser, page_of, tmp_path):
    page_of(
        "check", EXAMPLES / "attention.onnxtxt", PAD, "-b", "ort", "-b", "ort:opt=none", "--layers"
    )
    assert browser.texts("h1") == ["wrong1 finding in 4 checks"]
    assert browser.texts("summary .badge") == ["wrong", "ok", "ok", "ok"]
    browser.unfold()
    assert len(browser.texts(".map")) == 4
    assert len(browser.run(CELLS % FAR_BEYOND)) == 14


def test_a_crash_shows_what_it_printed(browser, page_of, tmp_path):
    backend = command_backend(tmp_path / "run", f"print({MARKUP!r}, flush=True); os.abort()")
    page_of("check", adder(tmp_path), "-b", backend)
    assert browser.texts("h1 .badge") == ["crash"]
    assert MARKUP in browser.texts("pre")[-1]


def test_the_picture_is_of_the_run_that_was_judged(browser, page_of, tmp_path):
    once = f"y = x + np.float32(1.5 if os.path.exists(m := {str(tmp_path / 'ran')!r}) else 9)"
    backend = command_backend(tmp_path / "run", f"{once}\nopen(m, 'w').close()")
    page_of("check", adder(tmp_path), "--dim", "n=4", "-b", backend)
    assert "4 of 4 elements wrong" in browser.text()
    assert not browser.texts(".notice")


def assert_blames_the_pool(browser):
    assert browser.texts(".graph .suspect .head") == ["MaxPool"]
    assert browser.texts(".graph .marked .head") in (["Pad"], [])
    assert "Pad_Fusion" in browser.texts("h1")[0]


def test_a_finding(browser, page_of, tmp_path):
    model, _ = buried("pad-maxpool-negative", tmp_path, size=40)
    page_of("bisect", model)
    assert_blames_the_pool(browser)
    assert browser.texts(".graph .marked .head") == ["Pad"]

    page_of("reduce", model, "-o", tmp_path / "bug")
    assert_blames_the_pool(browser)
    assert browser.run(CELLS % FAR_BEYOND)

    assert ulpine("report", tmp_path / "bug").code == 0
    for scheme, width in (("dark", 1120), ("light", 400)):
        browser.open(tmp_path / "bug" / "report.html", scheme, width)
        assert_blames_the_pool(browser)
        red = browser.run("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
        assert (int(red) < 128) == (scheme == "dark")


def test_names_stay_text(browser, page_of, tmp_path):
    model = onnx.parser.parse_model(PAD.read_text())
    for place, node in enumerate(model.graph.node):
        node.name = f"{MARKUP}{place}\u202e"
    model.graph.output[0].name = model.graph.node[-1].output[0] = MARKUP
    path = tmp_path / "<img src=x id=planted>.onnx"
    onnx.save(model, path)
    for verb, *flags in (["check", "--layers"], ["reduce", "-o", tmp_path / "bug"], ["bisect"]):
        page_of(verb, path, *flags)
        assert MARKUP in browser.text() and path.name in browser.text()
        assert browser.texts("#planted") == []
    assert f"{MARKUP}1\\u202e" in browser.text()


def test_a_campaign_of_the_first_format(browser, tmp_path):
    folder = shutil.copytree(ROOT / "tests/tools/campaign/format-1", tmp_path / "campaign")
    with sqlite3.connect(folder / "campaign.db") as database:
        database.executescript((folder / "campaign.sql").read_text())
        database.execute("UPDATE findings SET summary = ?", [MARKUP])
        (tests,) = database.execute("SELECT count(*) FROM tests").fetchone()
    database.close()
    assert ulpine("report", folder, "--json").json["verb"] == "fuzz"
    browser.open(folder / "report.html")
    assert browser.texts("h1") == [f"1 finding in {tests} tests"]
    assert len(browser.texts(".plot")) == 2
    assert len(browser.texts(".graph .suspect")) == 1
    assert MARKUP in browser.text()


def test_a_campaigns_coverage_leads_with_what_was_never_reached(browser, page_of, tmp_path):
    parts = page_of("fuzz", "--coverage", "--count", 3, "--ops", "Neg", "-o", tmp_path)["coverage"]
    largest = max((part for part in parts if part["reached"] == 0), key=lambda part: part["size"])
    assert browser.texts("td")[0] == largest["part"] and browser.texts("td")[3] == "never"


def test_drift(browser, page_of, need_backend, tmp_path):
    need_backend("torch")
    (result,) = page_of("drift", "selu", "-j1", "--steps", 4, "--every", 2, "-o", tmp_path)[
        "results"
    ]
    shown = browser.text()
    assert float(browser.texts(".tile b")[0]) == pytest.approx(result["drift"], rel=0.01)
    assert result["effect"]["verdict"] == "harmless" and "test loss changes by" in shown
    assert len(browser.texts(".plot")) == 4
    assert sorted(browser.texts("td code")) == ["conv1", "conv2", "dense1", "dense2"]
    ulpine("report", tmp_path)
    browser.open(tmp_path / "report.html")
    assert browser.text() == shown


def test_bench(browser, page_of, tmp_path):
    flags = ["-b", "ort:opt=none", "-b", "ort", "--verify", "--random-inputs", "--keep-going"]
    flags += ["--benchmark-min-time", "20x"]
    page_of("bench", PAD, *flags, "-o", tmp_path / "old")
    assert browser.texts("td .badge") == ["ok", "wrong"]
    assert [text.split()[0] for text in browser.texts(".box title")] == ["ort:opt=none"]
    page_of("bench", PAD, *flags, "--compare", tmp_path / "old" / "bench.json")
    assert browser.texts("h2")[0].startswith("Against")
    assert ulpine("report", tmp_path / "old", "--json").json["verb"] == "bench"


def test_fuzz_merge_and_replay(browser, page_of, tmp_path):
    flags = ["--ops", "Pad,MaxPool", "--count", 60, "-j1", "--shard", "1/1"]
    report = page_of("fuzz", *flags, "-o", tmp_path / "shard")
    findings = report["findings"]
    browser.unfold()
    assert len(browser.texts(".graph")) == len(findings) > 0
    page_of("merge", tmp_path / "shard", "-o", tmp_path / "whole")
    ranked = [id for bug in report["bugs"] for id in bug["findings"]]
    findings.sort(key=lambda finding: ranked.index(finding["id"]))
    assert browser.texts("summary .badge") == [finding["verdict"] for finding in findings]
    page_of("replay", tmp_path / "whole")
    assert all(finding["id"] in browser.text() for finding in findings)


def test_scan(browser, page_of, tmp_path):
    source = tmp_path / "sum.c"
    source.write_text(
        "float shrink(double x) { return x; }\n"
        "float sum(const double* x, int n) {\n"
        "  float total = 0;\n"
        f"  for (int i = 0; i < n; ++i) total += x[i];  // {MARKUP}\n"
        "  return total;\n"
        "}\n"
    )
    page_of("scan", source, "-o", tmp_path / "out")
    lines = browser.texts(".here")
    assert browser.texts(".site .badge")[0] == "accumulation"
    assert lines[0].startswith("4") and lines[0].endswith(MARKUP)
    assert browser.texts("#planted") == []
    browser.run("document.querySelector('input').focus()")
    browser.call("Input.insertText", text="shrink")
    assert [line[0] for line in browser.texts(".here")] == ["1"]
    assert ulpine("report", tmp_path / "out", "--json").json["verb"] == "scan"


def test_precision(browser, page_of, tmp_path):
    flags = ["--dtype", "f16", "--dtype", "f32", "--evaluations", 20_000, "-o", tmp_path / "worst"]
    results = page_of("precision", "tanh", *flags)["results"]
    assert len(browser.texts(".plot")) == 2
    shown = [float(text) for text in browser.texts("td b")]
    assert shown == pytest.approx([result["max_ulp"] for result in results], rel=0.01)
    assert ulpine("report", tmp_path / "worst", "--json").json["verb"] == "precision"


def test_the_nodes_to_keep_in_float32(browser, page_of, tmp_path):
    model = write_model(
        tmp_path / "m.onnxtxt",
        "g (float[8] x) => (float[8] y) <float c = {6e4}>"
        "{ a = Add(x, c) b = Mul(a, a) y = Log(b) }",
    )
    page_of("precision", model, "--keep-f32", "-o", tmp_path / "mixed")
    assert browser.texts("td code")[0] == "b"
    assert browser.texts("td .badge")[:2] == ["overflows", "float32"]
    assert ulpine("report", tmp_path / "mixed", "--json").json["verb"] == "precision"


def test_a_series_plots_each_measure_by_commit_and_can_be_filtered(browser, tmp_path):
    models = [EXAMPLES / "convolutions.onnxtxt", EXAMPLES / "affine.onnxtxt"]
    for commit in ("1111111111", "2222222222"):
        flags = ["--verify", "--random-inputs", "--benchmark-min-time", "2x", "--commit", commit]
        ulpine("bench", *models, *flags, "-o", tmp_path / commit)
    ulpine("report", *sorted(tmp_path.iterdir()), "--html", tmp_path / "series.html")
    browser.open(tmp_path / "series.html")
    titles = "[...document.querySelectorAll('h2, h3')].map((node) => node.textContent)"
    measures = ["Time", "Memory", "RMS error"]
    assert browser.run(titles) == ["convolutions", *measures, "affine", *measures]
    assert "22222222" in browser.run("document.querySelector('svg').textContent")
    browser.run("{ const box = document.querySelector('input'); box.value = 'AFF'; box.oninput() }")
    assert browser.run(titles) == ["affine", *measures]
