"""`reduce` drops a mutant's records before it cuts the model."""

import json
import re

import pytest
from faulty import SIN_IS_COS, chain, planted_backend
from support import ulpine


def mutant_of(seed, folder):
    """Without junk it has no weights in another file, so the planted backend can copy it."""
    flags = ["--method", "optimiser", "--count", 24, "--save-freq", 24]
    done = ulpine("mutate", seed, *flags, "-o", folder, "--json")
    return done.json["files"][0], json.loads((folder / "mutations.json").read_text())["mutations"]


@pytest.mark.parametrize("by_test", [False, True])
def test_the_mutation_that_provokes_a_fault_is_named(tmp_path, by_test):
    mutant, records = mutant_of(chain(tmp_path, 3, {}), tmp_path / "out")
    if by_test:
        flags = ["--test", "f() { grep -q Transpose $1/model.onnx; }; f"]
    else:
        flags = ["-b", planted_backend(tmp_path, 'grep -q Transpose "$model" && kill -SEGV $$')]
    assert ulpine("reduce", mutant, *flags, "-o", tmp_path / "bug").code == 1
    report = (tmp_path / "bug/report.md").read_text()
    (number,) = re.findall(r"Mutations needed: 1 of 24\n  - number (\d+), `transpose_and", report)
    assert records[int(number) - 1]["kind"] == "transpose_and_back"
    assert re.search(r"from \d\d+ nodes to 1 ", report)


def test_a_fault_of_the_seed_needs_no_mutation(tmp_path):
    mutant, _ = mutant_of(chain(tmp_path, 3, {1: "Sin"}), tmp_path / "out")
    backend = planted_backend(tmp_path, SIN_IS_COS)
    assert ulpine("reduce", mutant, "-b", backend, "-o", tmp_path / "bug").code == 1
    assert "none of 24, as the seed fails too" in (tmp_path / "bug/report.md").read_text()
