"""The tests of a generated unit test, and its flags."""

import argparse
import collections
import os
import shlex
import unittest
from pathlib import Path
from typing import Any

import numpy as np

from tensors import as_numbers, find_mismatch, name_of_type
from ulpine_repro.switches import BAND, FIXED_TOLERANCE, OPTIMISATION_LEVELS
from unit_case import (
    ATOL,
    CASE,
    COMPILE_BY_DEFAULT,
    DEFAULT_LEVEL,
    RTOL,
    exact_answers,
    exact_prologue_outputs,
    given_tensors,
    rounding_bands,
)
from unit_layers import PrologueLayer, SuspectLayer, TestModel
from unit_torch import run_layer

# At --tolerance -5, rtol is ten to the minus this.
DIGITS: dict[str, float] = {}
DEFAULT_FOLDER = Path(__file__).resolve().with_name(f"{Path(__file__).stem}_reference")


class SuspectTest(unittest.TestCase):
    # For `python -m unittest` and pytest, which have flags of their own.
    arguments = shlex.split(os.environ.get("TEST_FLAGS", ""))

    def setUp(self) -> None:
        self.flags = flag_parser().parse_known_args(self.arguments)[0]
        if self.flags.compile is None:
            self.flags.compile = COMPILE_BY_DEFAULT and not self.flags.is_reference
        self.tensors = given_tensors()
        self.decided = False

    def test_separated(self) -> None:
        """The suspect alone, fed the reference run's prologue outputs."""
        saved = self.load_reference("separated")
        exact = self.run_suspect(exact_prologue_outputs())
        if self.flags.is_reference:
            fed = self.compute(PrologueLayer, self.tensors) if PrologueLayer.outputs else []
            self.save_reference(
                "separated", prologue=fed, suspect=self.run_suspect(fed), exact=exact
            )
        if saved:
            # The reference's prologue has rounded, so the suspect's own band may not hold for its
            # outputs. That narrower band is for exact ones.
            outputs = self.run_suspect(saved["prologue"])
            self.compare(outputs, saved["suspect"], "separated", "combined")
            self.compare(exact, saved["exact"], "separated")
        self.conclude(exact, "separated", bool(saved))

    def test_combined(self) -> None:
        """The prologue and the suspect in one piece."""
        saved = self.load_reference("combined")
        outputs = self.compute(TestModel, self.tensors)
        if self.flags.is_reference:
            self.save_reference("combined", outputs=outputs)
        if saved:
            self.compare(outputs, saved["outputs"], "combined")
        self.conclude(outputs, "combined", bool(saved))

    def compute(self, layer: Any, tensors: dict[str, Any]) -> list[Any]:
        return run_layer(layer, tensors, self.flags)

    def run_suspect(self, prologue_outputs: list[Any]) -> list[Any]:
        fed = dict(zip(PrologueLayer.outputs, prologue_outputs, strict=True))
        return self.compute(SuspectLayer, {**self.tensors, **fed})

    def reference_file(self, test: str) -> Path:
        return (self.flags.reference_dir or DEFAULT_FOLDER) / f"{test}-{CASE}.npz"

    def save_reference(self, test: str, **groups: list[Any]) -> None:
        arrays = {f"{key}_{i}": a for key, group in groups.items() for i, a in enumerate(group)}
        path = self.reference_file(test)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}.npz")
        np.savez(draft, **arrays)
        draft.replace(path)

    def load_reference(self, test: str) -> dict[str, list[Any]] | None:
        path = self.reference_file(test)
        if self.flags.is_reference:
            return None
        if not path.exists():
            if self.flags.reference_dir:
                self.fail(f"{path} is missing: run this file with --is-reference first")
            print(f"no reference run in {path.parent}: comparing with the exact answer")
            return None
        groups = collections.defaultdict(list)
        with np.load(path) as arrays:
            for key in arrays.files:
                groups[key.partition("_")[0]].append(arrays[key])
        return groups

    def conclude(self, outputs: list[Any], test: str, has_reference: bool) -> None:
        """Only the exact answer shows a fault that both runs share."""
        if BAND:
            needs_exact = not has_reference or self.flags.tolerance is None
        else:
            needs_exact = not has_reference
        try:
            if needs_exact:
                self.compare(outputs, exact_answers(test), test, both_round=False)
        except AssertionError as error:
            if not self.flags.is_reference:
                raise
            print(f"warning: the reference run itself is wrong: {error}")
        if not (self.decided or self.flags.is_reference):
            self.skipTest("rounding could explain any value here; give --tolerance")

    def compare(self, got: Any, expected: Any, *tests: str, both_round: bool = True) -> None:
        """Types, shapes and values, within the widest band of `tests`."""
        for i, name in enumerate(SuspectLayer.outputs):
            margin = self.margin(i, expected[i], tests, 2**0.5 if both_round else 1)
            if problem := find_mismatch(got[i], expected[i], margin, margin):
                other = "the reference run" if both_round else "the exact answer"
                self.fail(f"output {name!a} is far from {other}: {problem}")

    def margin(self, output: int, expected: Any, tests: Any, scale: float) -> Any:
        size = np.nan_to_num(abs(as_numbers(expected).astype(float)), posinf=0)
        if BAND:
            if self.flags.tolerance is None:
                bands = [rounding_bands(test)[output] for test in tests]
                if any(band.shape != size.shape for band in bands):
                    return np.inf  # nothing is known of its rounding
                widest = scale * np.max(bands, axis=0)
                typical = np.median(size[size > 0]) if size.any() else 1
                self.decided |= size.size == 0 or (widest <= np.maximum(size, typical)).any()
                return widest
        self.decided = True
        return fixed_margin(name_of_type(expected), size, self.flags.tolerance)


def fixed_margin(dtype: str, size: Any, level: Any) -> Any:
    """Integers must be equal."""
    if dtype not in DIGITS:
        return np.zeros_like(size)
    if FIXED_TOLERANCE:
        if level is None:
            return ATOL + RTOL * size
    rtol = 10 ** (DIGITS[dtype] * level / 5)
    return (rtol if dtype == "float64" else 10.0**level) + rtol * size


def flag_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(epilog="Other arguments go to unittest.", allow_abbrev=False)
    add = parser.add_argument
    add("--is-reference", "--is_reference", action="store_true", help="save results to trust")
    add("--device", default="cpu", help="where to run")
    add("--reference-dir", "--reference_dir", type=Path, help="where the reference run saves")
    add(
        "--tolerance",
        type=int,
        choices=range(-10, 5),
        default=DEFAULT_LEVEL,
        metavar="LEVEL",
        help="compare at one of GraphNet's levels, from -10 to 4",
    )
    add("--compile", action=argparse.BooleanOptionalAction, help="use the compiler or optimiser")
    if OPTIMISATION_LEVELS:
        add(
            "--opt", choices=["basic", "extended", "all"], default="all", help="how far to optimise"
        )
    return parser
