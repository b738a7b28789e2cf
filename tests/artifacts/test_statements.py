"""How Python source is split into the statements that generated files are made of."""

import sys

import pytest
from support import ROOT


@pytest.fixture(autouse=True)
def workers_on_the_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(ROOT / "workers")])


def test_a_statement_comes_once_for_each_way_to_set_its_switches():
    from ulpine_repro.statements import parse

    source = """import os
os.environ["A"] = "def f():"
from numpy import ones, zeros
from ulpine_repro.switches import BAND
from mine import helper

# Why.
def f(size):
    if BAND:
        return ones(size)  # not zeros
    else:
        return helper("ones")
"""
    statements, own = parse(source, {"mine"})
    assert own == ["mine"]
    assert [(s.kind, s.name, s.needs, s.when) for s in statements] == [
        ("standard_import", "os", [], {}),
        ("preparation", "", ["os"], {}),
        ("package_import", "ones", [], {}),
        ("package_import", "zeros", [], {}),
        ("block", "f", ["helper"], {"BAND": False}),
        ("block", "f", ["ones"], {"BAND": True}),
    ]
    assert statements[-1].comments == "# Why.\n"
    assert statements[-1].code == "def f(size):\n    return ones(size)  # not zeros\n"


def test_settings_stay_in_their_quotes_and_find_the_home_folder(monkeypatch):
    from ulpine_repro.script import literal

    monkeypatch.setenv("HOME", "/home/ann")
    name = '~/"\\\n\U0001f600'
    text = literal({name: ["--to=~/a", "~", "a~/b", None] * 9})
    assert text.isascii() and "ann" not in text
    assert eval(text, {"os": __import__("os")}) == {
        name: ["--to=/home/ann/a", "/home/ann", "a~/b", None] * 9
    }
