"""PyTorch programs on the command line. The lowerings are tested in tests/python."""

import subprocess
import textwrap

import pytest
from support import EXAMPLES, ROOT, assert_refused, check, planted_python, ulpine

AOT = "inductor:mode=aot_eager"
pytestmark = pytest.mark.usefixtures("kept_kernels")


@pytest.fixture
def program(tmp_path, need_backend):
    need_backend("torch")

    def write(text):
        path = tmp_path / "user.py"
        path.write_text("import torch\n" + textwrap.dedent(text))
        return path

    return write


def verdicts(result):
    return {output["name"]: output["verdict"] for output in result["outputs"]}


def test_all_that_a_caller_sees_is_judged(program):
    """Each fault is planted where only compiled code runs. Eager mode is right."""
    file = program("""
        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.gain = torch.nn.Parameter(torch.randn(4))
                self.register_buffer("total", torch.zeros(4))

            def forward(self, x, rows, spare):
                planted = torch.compiler.is_compiling()
                self.total += x.detach().sum(0) * (1.001 if planted else 1)
                if planted:
                    spare.add_(1)
                gain = 2 * self.gain - self.gain.detach() if planted else self.gain
                view = rows.clone() if planted else rows[:]
                return x * gain, view, rows.long() if planted else rows * 1

        f = Net()

        def inputs():
            x = torch.randn(4, 3).T.requires_grad_()
            return [(x, torch.ones(2), torch.ones(1)), (x * 1, torch.ones(2), torch.ones(1))]
    """)
    outcome = check(file, "-b", "torch", "-b", AOT, "--inside", "never")
    eager, compiled = outcome.results
    assert (outcome.code, eager["verdict"], compiled["verdict"]) == (1, "ok", "wrong")
    assert verdicts(eager).keys() == verdicts(compiled).keys() - {"effects"}
    second = {k[8:]: v for k, v in verdicts(compiled).items() if k.startswith("call 2: ")}
    assert second == {
        "output[0]": "ok",
        "output[1]": "ok",
        "output[2]": "wrong",
        "self.total after the call": "wrong",
        "gradient of x": "ok",
        "gradient of self.gain": "wrong",
    }
    effects = compiled["outputs"][-1]["problem"]
    assert "unlike in eager mode, call 1: spare is changed" in effects
    assert "only in eager mode, call 2: output[1] shares storage with rows" in effects


def test_what_the_reference_cannot_know_is_named_and_never_ok(program):
    file = program("""
        def f(x):
            return x.lgamma() + 1, x.half().softmax(0).cumsum(0).exp()

        def inputs():
            return (torch.rand(600),)
    """)
    outcome = check(file, "-b", "torch")
    assert outcome.code == 3
    assert verdicts(outcome.result) == {"output[0]": "inconclusive", "output[1]": "ok"}
    assert "aten.lgamma.default at user.py:4 is not lowered" in outcome.result["notes"][0]
    assert outcome.result["inside"]["faithful"] and outcome.result["inside"]["values"] >= 3


def test_a_deep_backward_pass_in_16_bits_is_judged_from_inside(program):
    file = program("""
        def f(x):
            for _ in range(12):
                x = (x * 2.7).sin()
            return x

        inputs = lambda: (torch.randn(500).bfloat16().requires_grad_(),)
    """)
    result = check(file, "-b", "torch").result
    assert verdicts(result) == {"output": "ok", "gradient of x": "ok"}
    assert result["inside"]["values"] > 40  # 24 statements, and their gradients


def test_a_gradient_that_cancels_is_held_to_the_others(program):
    file = program("""
        f = lambda x, shift: (x + shift).softmax(1)
        inputs = lambda: (torch.randn(3, 8).requires_grad_(), torch.randn(3, 1).requires_grad_())
    """)
    result = check(file, "-b", "torch", "--inside", "never").result
    assert result["verdict"] == "ok" and "no larger than their rounding" in result["notes"][-1]


def test_a_faulty_lowering_blames_no_one(program):
    file = program("""
        torch._decomp.decomposition_table[torch.ops.aten.hardswish.default] = lambda x: x * 2
        f = torch.nn.functional.hardswish
        inputs = lambda: (torch.randn(9),)
    """)
    result = check(file, "-b", "torch").result
    assert result["verdict"] == "inconclusive" and "even in float64" in result["message"]


def test_a_kernelbench_file(program):
    file = program("""
        class Model(torch.nn.Linear):
            pass

        class ModelNew(torch.nn.Linear):
            def forward(self, x):
                return super().forward(x) * 1.00002

        get_inputs = lambda: [torch.rand(32, 8)]
        get_init_inputs = lambda: [8, 16]
    """)
    result = check(file).result
    assert (result["backend"], result["verdict"]) == ("torch", "wrong")
    assert result["outputs"][0]["max_abs_error"] < 1e-4


def test_bench_times_the_backward_pass_of_what_it_verified(program):
    file = program("""
        import time

        class Slow(torch.autograd.Function):
            forward = staticmethod(lambda context, x: x * 2)
            backward = staticmethod(lambda context, dy: time.sleep(0.01) or dy * 2)

        f, inputs = Slow.apply, lambda: (torch.randn(5, requires_grad=True),)
    """)
    outcome = ulpine("bench", file, "-b", "torch", "--verify", "--benchmark-min-time=3x", "--json")
    (timed,) = outcome.json["benchmarks"]
    assert (timed["verdict"], timed["verified"]) == ("ok", True)
    assert timed["metrics"]["min_seconds"] >= 0.01
    (suite := file.with_name("suite.toml")).write_text(f'[[case]]\nmodel = "{file.name}"')
    assert_refused(ulpine("bench", suite, "-b", "ort"), "only when the command line names")


def test_bad_programs_are_refused_with_the_users_line(program):
    file = program("def f(x):\n    return x @ x\ndef inputs():\n    return (torch.ones(2, 3),)\n")
    outcome = ulpine("check", file, "-b", "torch")
    assert_refused(outcome, "it fails in eager mode at user.py:3: RuntimeError", "2x3 and 2x3")
    assert "Traceback" not in outcome.stderr
    assert_refused(ulpine("run", file, "--samples", 2, "-o", file.parent / "o"), "its own inputs")
    assert_refused(ulpine("mutate", file, "-o", file.parent / "m"), "needs an ONNX model")


@pytest.mark.parametrize(
    ("value", "error"), [("1e3, dtype=torch.float64", "1e-6"), ("2**24", "1")], ids=["float", "int"]
)
def test_a_script_sees_a_small_error_in_a_large_value(program, tmp_path, value, error):
    file = program(f"""
        f = lambda x: x + {error} * torch.compiler.is_dynamo_compiling()
        inputs = lambda: (torch.full((4,), {value}),)
    """)
    test = tmp_path / "test_bug.py"
    outcome = ulpine("bisect", file, "-b", "inductor:mode=dynamo", "--emit-test", test)
    assert outcome.code == 1 and test.exists() and "the script passes" not in outcome.stderr


def test_reduce_keeps_the_overlap_that_a_real_fault_needs(program, tmp_path):
    file = program("""
        def f(whole, tail):
            whole.mul_(2)
            return tail[1], whole.sum()

        def inputs():
            whole = torch.arange(15.0).reshape(5, 3).clone()
            return whole, whole[2:]
    """)
    document = ulpine("reduce", file, "-b", AOT, "-o", tmp_path / "bug", "--json").json
    assert (document["original_nodes"], document["nodes"]) == (3, 2)
    assert document["passes"] == ["stage:aot_eager"] and document["own_values"] == []
    assert document["suspect"]["node"] == "user.py:5"
    script = (tmp_path / "bug/repro.py").read_text()
    assert len(script.splitlines()) <= 40 and "ulpine" not in script and ".sum(" not in script
    assert "same() is False" in (tmp_path / "bug/report.md").read_text().rpartition("fails with")[2]

    # Where the fault is not, the script passes.
    (tmp_path / "cured.py").write_text(script.replace("'aot_eager'", "'eager'"))
    python = subprocess.check_output([ROOT / "scripts/setup", "torch"], text=True).split(": ", 1)[1]
    subprocess.run([python.strip(), tmp_path / "cured.py"], check=True)


# The first tracer fails on any edit of an edit, as after an index out of range on a GPU.
LOSES_ITS_DEVICE = """
import pathlib, sys, tempfile, traceback
mark = pathlib.Path(__file__).with_name("lost")
if any(word.endswith("tracer.py") for word in sys.orig_argv) and not mark.exists():
    usual = tempfile.mkdtemp
    def planted(*args, **kwargs):
        frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
        if any(x.f_code.co_name == "edit" and x.f_locals["known"].script for x in frames):
            mark.touch()
            raise RuntimeError("CUDA error: device-side assert triggered")
        return usual(*args, **kwargs)
    tempfile.mkdtemp = planted
"""


def test_reduce_goes_on_after_an_edit_has_cost_the_device(program, tmp_path):
    file = program("""
        def f(whole, tail):
            whole.mul_(2)
            return tail[1], whole.sum().sin().cos()

        def inputs():
            whole = torch.arange(15.0).reshape(5, 3).clone()
            return whole, whole[2:]
    """)
    spec = f"{AOT},python={planted_python('torch', tmp_path, LOSES_ITS_DEVICE)}"
    outcome = ulpine("reduce", file, "-b", spec, "-o", tmp_path / "bug", "--json")
    assert (tmp_path / "lost").exists() and (outcome.code, outcome.json["nodes"]) == (1, 2)
    report = (tmp_path / "bug/report.md").read_text()
    assert "same() is False" in report and "crashed or hung on 1 of its edits" in report


def test_bisect_finds_a_real_fault_of_inductor(need_backend):
    need_backend("inductor")
    outcome = ulpine("bisect", EXAMPLES / "pool-gradient.py", "--json")
    (suspect,) = outcome.json["suspects"]
    assert (suspect["node"], suspect["op"]) == ("pool-gradient.py:8", "avg_pool2d")
    assert suspect["passes"] == ["lowering:aten.avg_pool2d_backward.default"]
    assert verdicts(outcome.result) == {"output": "ok", "gradient of image": "wrong"}


def test_a_fault_that_its_statements_do_not_show_stays_in_the_program(program, tmp_path):
    file = program("""
        def f(x):
            y = x.exp()
            return y * (3 if torch.compiler.is_dynamo_compiling() else 2)

        inputs = lambda: (torch.randn(5),)
    """)
    test = tmp_path / "tests/test_it.py"
    outcome = ulpine("bisect", file, "-b", "inductor:mode=dynamo", "--emit-test", test)
    assert outcome.code == 1 and "suspect: node 1, user.py:5 (mul)" in outcome.stdout
    assert "its traced statements do not fail" in outcome.stdout
    assert "culprit: stage:dynamo" in outcome.stdout and not outcome.stderr
    (kept,) = test.parent.glob("ulpine-*/program.py")
    assert kept.read_text() == file.read_text() and kept.parent.name in test.read_text()


def test_what_a_training_step_leaves_behind_is_judged(program):
    file = program("""
        weight = torch.randn(4, requires_grad=True)
        cache = {"k": torch.zeros(4)}

        def f(x):
            gain = 100 if torch.compiler.is_compiling() else 1
            loss = (weight * x).sum()
            cache["k"].copy_(x * gain)
            (loss * gain).backward()
            return loss.detach()

        def inputs():
            return (torch.randn(4),)
    """)
    eager, compiled = check(file, "-b", "torch", "-b", AOT, "--inside", "never").results
    assert eager["verdict"] == "ok"
    assert verdicts(compiled) == {
        "output": "ok",
        "cache['k'] after the call": "wrong",
        "weight.grad after the call": "wrong",
    }


def test_a_branch_on_a_random_number_blames_no_one(program):
    file = program("""
        def f(x):
            skips = bool(torch.rand(()) < 0.5) != torch.compiler.is_compiling()
            return x if skips else x * 9, float(x.sum())

        def inputs():
            return (torch.randn(4),)
    """)
    assert check(file, "-b", AOT).verdicts == ["inconclusive"]
