"""Each dialect, run eagerly, gives the stored outputs of every test that it does not refuse."""

from pathlib import Path

import onnx
import pytest
from emit.corners import write_corners
from support import ROOT, check

NODE_TESTS = Path(onnx.__file__).parent / "backend/test/data/node"
EAGER = {
    "torch": "torch",
    "jax": "xla:mode=eager",
    "paddle": "paddle",
    "tensorflow": "tensorflow:mode=eager",
}
# Some stored outputs have only four digits.
NODE_TOLERANCE = ["--rtol", "1e-3", "--atol", "1e-6"]


def claimed_operators(dialect):
    lines = (ROOT / "src/emit/dialects" / f"{dialect}.txt").read_text().splitlines()
    return {op for line in lines if line[:1].isupper() for op in line.split()[0].split(",")}


@pytest.fixture(scope="module")
def node_tests():
    """The operator of each test that has one node."""
    graphs = {test: onnx.load(test / "model.onnx").graph for test in sorted(NODE_TESTS.iterdir())}
    return {test: graph.node[0].op_type for test, graph in graphs.items() if len(graph.node) == 1}


@pytest.fixture(scope="module")
def corners(tmp_path_factory):
    return write_corners(tmp_path_factory.mktemp("corners"))


def passed_operators(spec, tests, tolerance):
    results = check(*tests, "-b", spec, "--expected", "-j", 1, *tolerance, timeout=3600).results
    failed = [result for result in results if result["verdict"] not in ("ok", "unsupported")]
    assert [(Path(r["model"]).name, r["verdict"], r.get("message")) for r in failed] == []
    return [tests[Path(result["model"])] for result in results if result["verdict"] == "ok"]


@pytest.mark.parametrize("dialect", EAGER)
def test_passes_onnx_node_tests_for_every_operator_that_it_claims(
    dialect, node_tests, need_backend
):
    need_backend(EAGER[dialect].split(":")[0])
    claimed = claimed_operators(dialect)
    tests = {test: op for test, op in node_tests.items() if op in claimed}
    assert set(passed_operators(EAGER[dialect], tests, NODE_TOLERANCE)) == claimed
    assert len(claimed) >= 90


@pytest.mark.parametrize("dialect", EAGER)
def test_agrees_with_another_implementation_in_the_corners(dialect, corners, need_backend):
    need_backend(EAGER[dialect].split(":")[0])
    passed = passed_operators(EAGER[dialect], corners, [])
    assert len(passed) >= 0.7 * len(corners)
