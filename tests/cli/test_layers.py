"""check --layers and --tolerance."""

import json

import numpy as np
import pytest
from faulty import CRASHES_ON_SIN, SIN_IS_COS, calls, chain, planted_backend
from support import (
    CASES,
    EXAMPLES,
    assert_refused,
    check,
    save,
    ulpine,
    write_model,
)


def test_every_node_has_a_row():
    result = check(EXAMPLES / "attention.onnxtxt", "--layers").result
    layers = result["layers"]
    assert [layer["index"] for layer in layers] == list(range(len(layers)))
    assert {layer["verdict"] for layer in layers} == {"ok"} and not result["cured_by_exposing"]
    assert any(0 < layer["max_abs_error"] < 1e-5 and layer["detectable"] > 0 for layer in layers)


@pytest.mark.parametrize("memory", ["4G", "256M"])
def test_the_error_starts_at_the_faulty_node(memory, tmp_path):
    flags = [chain(tmp_path, 8, {5: "Sin"}, shape="200000"), "--layers", "--max-memory", memory]
    flags += ["-b", planted_backend(tmp_path, SIN_IS_COS)]
    summed = check(*flags, "--inside", "never").result["layers"]
    assert [layer["verdict"] for layer in summed] == ["ok"] * 5 + ["wrong"] * 3
    assert calls(tmp_path) == (2 if memory == "4G" else 5)
    own = check(*flags).result["layers"]
    assert [layer["verdict"] for layer in own] == ["ok"] * 5 + ["wrong"] + ["ok"] * 2
    assert "first wrong: node 5, n5 (Sin)" in ulpine("check", *flags).stdout


@pytest.mark.parametrize("name", ["pad-maxpool-negative", "relu-clip-double"])
def test_exposing_the_tensors_cures_a_fusion(name):
    outcome = check(CASES / name, "--layers")
    assert outcome.code == 1 and outcome.result["cured_by_exposing"]
    assert "ulpine bisect" in ulpine("check", CASES / name, "--layers").stdout


def test_the_rows_go_up_to_the_node_that_cannot_be_run(tmp_path):
    backend = planted_backend(tmp_path, CRASHES_ON_SIN)
    result = check(chain(tmp_path, 8, {5: "Sin"}), "--layers", "-b", backend).result
    assert [layer["node"] for layer in result["layers"]] == [f"n{i}" for i in range(5)]
    assert "n5" in result["layers_stopped"]


def test_layers_need_a_backend_and_the_reference():
    assert_refused(ulpine("check", CASES / "erf-nan", "--layers", "--expected"), "--layers")


@pytest.mark.parametrize(
    ("kind", "dtype", "level", "allowed"),
    [
        ("float", np.float32, -2, 1e-2 + 8 * 10 ** (-2 * 5.886 / 5)),
        ("float16", np.float16, -1, 1e-1 + 8 * 10 ** (-3 / 5)),
        ("double", np.float64, -5, 1e-7 + 8 * 1e-7),
    ],
)
def test_a_tolerance_level_follows_graphnets_table(kind, dtype, level, allowed, tmp_path):
    model = write_model(
        tmp_path / "m.onnxtxt", f"g ({kind}[1] x) => ({kind}[1] y) {{ y = Abs(x) }}"
    )
    flags = [model, "--input", save(tmp_path / "x.npy", np.array([8], dtype)), "--tolerance", level]
    for share, verdict in [(0.9, "ok"), (1.1, "wrong")]:
        got = save(tmp_path / "y.npy", np.array([8 + share * allowed], dtype))
        result = check(*flags, "--got", got, "-o", tmp_path / "out").result
        assert (result["verdict"], result["tolerance"]) == (verdict, level)
    assert check(result["path"]).result["tolerance"] == level

    manifest = tmp_path / result["path"] / "ulpine.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"tolerance": 9}))
    assert_refused(ulpine("check", result["path"]), "ulpine.json", "tolerance")
