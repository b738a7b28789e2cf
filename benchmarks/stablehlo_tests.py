"""StableHLO's own interpreter tests, on the lowering and the reference.

FOLDER is stablehlo/tests/interpret of github.com/openxla/stablehlo.
A test is a function with expectations, which the reference must meet at the tests' own tolerance.
Set aside are those on complex or quantised types. Each that fails is listed.
"""

import argparse
import importlib.util
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

if not importlib.util.find_spec("jax"):
    from common import backend_python

    os.execv(python := str(backend_python("xla")), [python, *sys.argv])
ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "python"))

from ulpine import InputError  # noqa: E402
from ulpine._graph import Graph, placeholder  # noqa: E402
from ulpine._hlo import grid, lowering, module, table  # noqa: E402
from ulpine._tracing.loading import NotLowered  # noqa: E402

ULPINE = os.environ.get("ULPINE") or ROOT / "build/bin/ulpine"
TOLERANCE = 1e-4  # of check.expect_almost_eq
EXPECTATION = re.compile(
    r"(?s)check\.expect_(?P<how>eq|almost_eq|close)(?:_const)? +(?P<got>%[\w#]+),\s*"
    r"(?P<want>%[\w#]+|dense<.*?>)(?P<settings>, \w+ = [^:]*)?\s*:\s*"
    r"(?P<type>tensor<[^ ,\n]*>)(?:, tensor<\S*>)?(?P<more> *\{tolerance[^}]*\})?"
)


def with_plain_expectations(text: str) -> str:
    """The dialect `check` is not in JAX, so its operations become ones that any parser takes."""

    def plain(found: re.Match[str]) -> str:
        want, kind, first = found["want"], found["type"], ""
        if want.startswith("dense"):
            name = f"%expected_{found.start()}"
            want, first = name, f"{name} = stablehlo.constant {want} : {kind}\n"
        number = re.search(r"= ([\d.e-]+)", found["settings"] or found["more"] or "")
        limit = float(number[1]) if number else TOLERANCE * (found["how"] != "eq")
        attributes = f'{{how = "{found["how"]}", limit = {limit:.6e}}}'
        return f'{first}"check.that"({found["got"]}, {want}) {attributes} : ({kind}, {kind}) -> ()'

    return EXPECTATION.sub(plain, re.sub(r"//.*", "", text))


def tests_in(folder: Path) -> Iterator[tuple[str, str, str]]:
    for file in sorted(folder.rglob("*.mlir")):
        for part in file.read_text().split("// -----"):
            for function in re.split(r"(?=func\.func )", part)[1:]:
                if re.search(r"check\.expect_(eq|almost_eq|close)", function):
                    name = re.findall(r"@([\w.]+)", function)[0]
                    yield f"{file.stem}: {name}", name, part


class Reader(module.Reader):
    def read(self, op: Any, known: dict[Any, Any], label: str, ops: list[Any]) -> list[Any]:
        """The interpreter has an operation of its own that starts the processes."""
        if op.name != "interpreter.run_parallel":
            return super().read(op, known, label, ops)
        rows = [[each.value for each in row] for row in op.attributes["programs"]]
        name, *others = {name for row in rows for name in row}
        if others:
            raise NotLowered("processes that run different programs")
        program = self.block(self.functions[name].regions[0].blocks[0], {}, label)
        processes = grid.Grid(len(rows), len(rows[0]), f"grid{next(self.numbers)}", {})
        given = (known[each] for each in op.operands)
        arguments = [[next(given) for _ in program.arguments] for row in rows for _ in row]
        results = processes.run(program, arguments)
        ops += processes.ops
        return module.flat(results)


def reference_on(block: module.Block, values: list[module.Value], folder: Path) -> list[Any]:
    scope = table.Scope(Graph(), follows_nan=True)
    for op in block.ops:
        if op.kind != "check.that":
            scope.lower(op)
    if scope.unlowered:
        raise NotLowered(next(iter(scope.unlowered)))
    for place, x in enumerate(values):
        kind = "float32" if x.dtype == "bfloat16" else table.held(x.dtype)
        value = scope.graph.cast(scope.names[x], kind)
        scope.graph.output(f"y{place}", value, placeholder(kind, x.shape))
    scope.graph.save(folder / "test.onnx")
    command = [ULPINE, "run", folder / "test.onnx", "-o", folder / "out", "-j", "1"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise NotLowered(done.stderr.strip())
    return [np.load(folder / f"out/output_{place}.npy") for place in range(len(values))]


def fault_of(name: str, text: str) -> str:
    parsed = module.parse(with_plain_expectations(text))
    if inner := [op for op in parsed.body.operations if op.operation.name == "builtin.module"]:
        parsed = module.parse(str(inner[0]))
    reader = Reader(parsed)
    block = reader.block(reader.functions[name].regions[0].blocks[0], {}, "")
    checks = [op for op in block.ops if op.kind == "check.that"]
    constants = {op.results[0]: op for op in block.ops if op.op == "constant"}
    with tempfile.TemporaryDirectory() as folder:
        results = reference_on(block, [op.operands[0] for op in checks], Path(folder))
    assert checks, "the expectations were not read"
    for op, got in zip(checks, results, strict=True):
        want, limit = module.constant_of(constants[op.operands[1]]), op.number("limit")
        if op.number("how") == "close":
            limit *= np.spacing(want)
        if table.is_float(want.dtype.name):
            got = got.astype(want.dtype)
            close = np.allclose(got.astype(float), want.astype(float), 0, limit, equal_nan=True)
        else:
            close = np.array_equal(got, want.astype(got.dtype))
        if not close:
            return f"{got.ravel()[:12].tolist()}, not {want.ravel()[:12].tolist()}"
    return ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("only", nargs="?", default="", help="a pattern for the tests' names")
    flags = parser.parse_args()
    assert lowering.MOVES  # importing it fills the table
    module.context().allow_unregistered_dialects = True
    counts: Counter[str] = Counter()
    for title, name, text in tests_in(flags.folder):
        if not re.search(flags.only, title):
            continue
        if "complex<" in text or "!quant" in text:
            counts["set aside"] += 1
        else:
            try:
                fault = fault_of(name, text)
            except (InputError, NotLowered) as error:
                fault = str(error)
            counts["fail" if fault else "pass"] += 1
            if fault:
                print(f"{title}: {fault[:300]}", flush=True)
    print(", ".join(f"{count} {what}" for what, count in counts.most_common()))


if __name__ == "__main__":
    main()
