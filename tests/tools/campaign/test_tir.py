"""fuzz --tests tir, and the interpreter that it is judged by."""

import ast
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import textwrap
from contextlib import closing

import numpy as np
import pytest
from support import ROOT, assert_refused, backend_python, check, planted_python, ulpine
from ulpine._tir import edits, transforms
from ulpine._tir.generate import generate
from ulpine._tir.interpreter import interpret
from ulpine._tir.mutate import mutated
from ulpine._tracing.loading import NotLowered

A = np.array([-7, -1, 2, 5], np.int32)
HEAD = "def main(A: T.Buffer((4,), 'int32'), B: T.Buffer((4,), 'int32')):\n"
SUM = """
for i, k in T.grid(4, 4):
    with T.sblock('B'):
        v, r = T.axis.remap('SR', [i, k])
        with T.init():
            B[v] = 1
        B[v] = B[v] + A[r] * v
"""
# For all but the tracer. A maximum with a number stays, as that keeps indices in range.
MAX_IS_MIN = """
import sys
if not any(word.endswith("tracer.py") for word in sys.orig_argv):
    import os
    os.environ["TVM_FFI_DISABLE_TORCH_C_DLPACK"] = "1"
    from tvm.script import tirx
    usual = tirx.max
    is_number = lambda x: isinstance(x, int) or "Imm" in str(type(x))
    tirx.max = lambda a, b: (usual if is_number(b) else tirx.min)(a, b)
"""
# Prints programs that begin as graphs, on a TVM that crashes in every split.
FROM_GRAPHS = """
import json, os, tracer
maker = tracer.for_tvm()
import tvm
tvm.s_tir.Schedule.split = lambda *given: os._exit(1)
print(json.dumps([maker.make_text(4, seed) for seed in range(0, 32, 4)]))
"""
FIRST_VARIED = 516  # with seed 5. A kept test waits two rounds of 256


def result_of(body):
    main = ast.parse(HEAD + textwrap.indent(body, "    ")).body[0]
    return interpret(main, [A, np.zeros(4, np.int32)])[0][1].tolist()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("for i in range(4): B[i] = A[i] // -2", np.floor_divide(A, -2)),
        ("for i in range(4): B[i] = T.truncmod(A[i], -3)", np.fmod(A, -3)),
        ("for i in range(4): B[i] = T.Cast('int32', T.Cast('float32', A[i]) * T.float32(0.5))",
         np.trunc(A / 2)),
        ("for i in T.vectorized(4): B[i] = T.if_then_else(i < 3, A[i + 1], 9)", [-1, 2, 5, 9]),
        ("for i in range(1, 4, 2): B[i] = B[i - 1] + i", [0, 1, 0, 3]),
        ("x: T.let = A[0]\nwhile A[0] < 0: A[0] = A[0] + 3\nB[0] = x\nB[1] = A[0]", [-7, 2, 0, 0]),
        (SUM, 1 + A.sum() * np.arange(4)),
    ],
)  # fmt: skip
def test_the_interpreter_follows_tirs_rules(body, expected):
    assert result_of(body) == list(expected)


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("for i in range(4): B[i] = T.Select(i < 3, A[i + 1], 9)", "out of range"),
        ("for i in range(4): B[i] = 1 // i", "not defined"),
        ("B[0] = T.Cast('int32', T.Cast('uint8', A[0]))", "overflow"),
        ("B[0] = T.Cast('int32', T.float32(0.1))", "round"),
        ("t = T.alloc_buffer((2,), 'int32')\nt[0] = 1\nB[0] = t[1]", "never written"),
        ("for i in T.parallel(3): B[i] = B[i + 1]", "race"),
        ("while B[0] < 1: B[1] = 1", "too long"),
        ("for i in range(3, 1): B[i] = 1", "negative"),
        ("if A[0] > 0: B[0] = T.int64(1)", "int64"),
        ("B[0] = T.popcount(A[0])", "beyond"),
    ],
)
def test_the_interpreter_refuses_what_has_no_single_answer(body, why):
    with pytest.raises(NotLowered, match=why):
        result_of(body)


def test_every_edit_gives_source_and_keeps_a_blocks_form():
    blocks = 0
    for seed in range(12):
        program = generate(random.Random(seed), 2)
        types = interpret(program.main, program.drawn_inputs())[1].types
        for kind in ("calls", "outputs", "statements", "arguments", "sizes"):
            for edit in edits.offered(program, types, kind)[:6]:
                smaller = edits.edited(program, [edit])
                for node in ast.walk(
                    ast.parse(smaller.text()) if smaller.main.body else smaller.main
                ):
                    match node:
                        case ast.With(_, [_, ast.With(), ast.Assign([cell], value)]):
                            blocks += 1
                            assert ast.unparse(cell) in ast.unparse(value)
    assert blocks


def test_mutants_differ_and_keep_to_what_tvm_defines():
    for seed in range(40):
        dice = random.Random(seed)
        program = generate(dice, 2)
        before = program.text()
        mutant = mutated(mutated(program, dice), dice)
        assert program.text() == before != mutant.text()
        for node in ast.walk(mutant.main):
            match node:
                case ast.With(_, [_, *init, ast.Assign([cell], value)]):
                    assert ast.unparse(value).count(f"{cell.value.id}[") == len(init)
                case ast.For(iter=bounds):
                    assert not any(isinstance(x, ast.Subscript) for x in ast.walk(bounds))


def test_graphs_become_programs_that_keep_the_step_that_crashes(need_backend):
    need_backend("tvm")
    paths = {"PYTHONPATH": f"{ROOT / 'workers'}:{ROOT / 'python'}"}
    command = [backend_python("tvm"), "-Bc", FROM_GRAPHS]
    texts = json.loads(subprocess.check_output(command, env=paths))
    assert all("_intermediate" in text for text in texts)  # as FuseTIR names its buffers
    after_splits = [text.partition("sch.split(")[2] for text in texts if "sch.split(" in text]
    assert after_splits and all(rest.splitlines()[1] == "" for rest in after_splits)


@pytest.mark.parametrize(
    ("fail", "why"),
    [(lambda: 1 / 0, "ZeroDivision"), (lambda: os.kill(os.getpid(), signal.SIGKILL), "killed")],
)
def test_a_failure_that_is_not_tvms_gives_no_schedule(fail, why, tmp_path, monkeypatch):
    def attempts(*given):
        yield ["sch.unroll(loop)"]
        fail()

    monkeypatch.setattr(transforms, "attempts", attempts)
    monkeypatch.setattr(transforms, "run_file", lambda file: {"main": None})
    dice = random.Random(0)
    with pytest.raises(RuntimeError, match=why):
        transforms.draw_steps(generate(dice, 2), dice, tmp_path / "plain.py")


def test_kept_programs_are_varied_alike_everywhere_and_made_again(tmp_path, need_backend):
    need_backend("tvm")
    flags = ["-b", "tvm", "--tests", "tir", "--nodes", 4, "--seed", 5, "--fixed-config"]
    ulpine("fuzz", *flags, "--count", 3, "-j", 1, "-o", tmp_path / "1")
    with closing(sqlite3.connect(tmp_path / "1/campaign.db")) as store, store:
        skip = "INSERT INTO tests VALUES (?, -1, 'tvm', 'invalid', 0, '', 'programs', 0)"
        store.executemany(skip, [(number,) for number in range(3, FIRST_VARIED)])
    shutil.copytree(tmp_path / "1", tmp_path / "2")
    tables = []
    for jobs in ("1", "2"):
        ulpine("fuzz", *flags, "--count", FIRST_VARIED + 4, "-j", jobs, "-o", tmp_path / jobs)
        with closing(sqlite3.connect(tmp_path / jobs / "campaign.db")) as store:
            query = "SELECT number, parent, kept, outcome, checksum FROM tests"
            tables.append(store.execute(query).fetchall())
    assert tables[0] == tables[1]
    number, parent, _, outcome, _ = next(row for row in tables[0] if row[1] >= 0)
    assert outcome == "ok" and tables[0][parent][2]
    assert ulpine("replay", tmp_path / "1", "--test", number, "-j", 1).code == 0


def test_a_planted_fault_is_reduced_to_tvmscript(tmp_path, need_backend):
    need_backend("tvm")
    python = planted_python("tvm", tmp_path, MAX_IS_MIN)
    flags = ["--tests", "tir", "--nodes", 4, "--seed", 2, "--fixed-config", "--count", 4, "-j", 1]
    outcome = ulpine("fuzz", "-b", f"tvm:python={python}", *flags, "-o", tmp_path / "out", "--json")
    (finding,) = [each for each in outcome.json["findings"] if "max" in each["ops"]]
    assert finding["verdict"] == "wrong" and outcome.json["outcomes"]["ok"] > 2
    folder = tmp_path / "out" / finding["path"]
    assert "@T.prim_func" in (folder / "report.md").read_text().partition("compiler's IR")[2]
    assert subprocess.run([backend_python("tvm"), folder / "repro.py"]).returncode == 0
    assert check(folder / "program.py").verdicts == ["ok"]


@pytest.mark.parametrize(
    ("spec", "word"),
    [("xla", "not for xla"), ("tvm:target=cuda", "GPU"), ("tvm:passes=FuseTIR", "own")],
)
def test_tir_that_cannot_be_run_is_refused(spec, word, tmp_path):
    assert_refused(ulpine("fuzz", "--tests", "tir", "--count", 1, "-b", spec, "-o", tmp_path), word)
