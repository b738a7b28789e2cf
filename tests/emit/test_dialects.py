"""Each dialect gives the stored outputs of every test that it does not refuse."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from emit.corners import write_corners
from support import ROOT, check, load_numbered

NODE_TESTS = Path(onnx.__file__).parent / "backend/test/data/node"
# Eager, but for JAX: it would compile each operator by itself, which takes twice as long.
SPECS = {
    "torch": "torch",
    "jax": "xla",
    "paddle": "paddle",
    "tensorflow": "tensorflow:mode=eager",
}
# Of an output's largest finite element.
CORNER_TOLERANCES = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-13}


def claimed_operators(dialect):
    (table,) = ROOT.glob(f"workers/*/dialect/{dialect}.txt")
    lines = table.read_text().splitlines()
    rows = [line.split()[0].split(",") for line in lines if line[:1].isupper()]
    return {op for row in rows for op in row if not op.startswith("ai.ulpine.")}


@pytest.fixture(scope="module")
def node_tests():
    """The operator of each test that has one node."""
    graphs = {test: onnx.load(test / "model.onnx").graph for test in sorted(NODE_TESTS.iterdir())}
    return {test: graph.node[0].op_type for test, graph in graphs.items() if len(graph.node) == 1}


@pytest.fixture(scope="module")
def corners(tmp_path_factory):
    return write_corners(tmp_path_factory.mktemp("corners"))


def passed(spec, tests, rtol, atol):
    """The results of the tests that were not refused, all of which must be ok."""
    flags = ["-b", spec, "-j", 1, "--expected", "--rtol", rtol, "--atol", atol]
    results = [r for r in check(*tests, *flags).results if r["verdict"] != "unsupported"]
    assert [(r["model"], r.get("message")) for r in results if r["verdict"] != "ok"] == []
    return {Path(result["model"]): result for result in results}


@pytest.mark.parametrize("dialect", SPECS)
def test_passes_the_node_tests_of_every_operator_that_it_claims(dialect, node_tests, need_backend):
    need_backend(SPECS[dialect].split(":")[0])
    claimed = claimed_operators(dialect)
    tests = [test for test, op in node_tests.items() if op in claimed]
    # ONNX's own tolerance is 1e-3 and 1e-7; float32 sums that cancel need a little more near 0.
    assert {node_tests[test] for test in passed(SPECS[dialect], tests, 1e-3, 1e-6)} == claimed
    assert len(claimed) >= 90


@pytest.mark.parametrize("dialect", SPECS)
def test_agrees_with_another_implementation_in_the_corners(dialect, corners, need_backend):
    need_backend(SPECS[dialect].split(":")[0])
    results = passed(SPECS[dialect], corners, 4e-3, 1e-3)
    assert len(results) >= 0.75 * len(corners)
    for folder, result in results.items():
        for output, expected in zip(result["outputs"], load_numbered(folder), strict=True):
            largest = np.abs(expected[np.isfinite(expected)].astype(float)).max(initial=1)
            allowed = CORNER_TOLERANCES.get(expected.dtype.name, 0) * largest
            assert output["max_abs_error"] <= allowed, folder.name
