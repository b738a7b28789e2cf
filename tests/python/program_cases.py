"""Functions as subjects. Run by test_frameworks.py, in a process that can import PyTorch."""

import math
import os
import threading
from functools import partial

import pytest
import torch
import torch.nn.functional as F
import ulpine
from generating import follows_from_the_seed, unusable_templates
from torch import nn
from ulpine._aten import edits
from ulpine._aten.generate import TorchGenerator
from ulpine._aten.in_process import Judge, trace_of
from ulpine._aten.program import Program, cotangent, load, shared_storage
from ulpine._aten.recorder import bound
from ulpine._aten.script import Scribe, script_of
from ulpine._aten.table import COMPOSITES
from ulpine._aten.taps import as_compiled
from ulpine._aten.trace import Trace
from ulpine._tracing.loading import Call
from ulpine.testing import assert_correct, assert_implements


def draw(*shapes, dtype=torch.float32):
    torch.manual_seed(0)
    return tuple(torch.randn(shape).to(dtype).requires_grad_() for shape in shapes)


def writes(x, y):
    z = x * 1
    z.T[1:, ::2] += y[:2]
    z[torch.tensor([2, -1]), 1:3] = z[:2, :2].clone()
    return z.diagonal(1).mul_(3) + z.as_strided((2,), (3,), 1).sum(), z[z > 0]


def training(x, weight, bias):
    mean, variance = torch.zeros(4, dtype=x.dtype), torch.ones(4, dtype=x.dtype)
    return F.batch_norm(x, mean, variance, weight, bias, True), mean, variance


def wrapping(x):
    small = (x.detach() * 20).round().to(torch.int8)
    return small * small - small // 3, (small % 5).cumsum(0), ~small & 7, small.any(0)


def attend(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)


def with_nan(x):
    y = torch.where(x > 1, torch.nan, x.detach())
    return y.relu(), y.amax(1), y.clamp(-1, 0.1), y.sign()


def optimising(x):
    weights = [x.detach() * 1, x.detach()[0] * 2]
    torch._foreach_addcmul_(weights, weights, torch._foreach_sqrt(torch._foreach_abs(weights)), 0.3)
    return weights


def recurring(x, inner, outer):
    start = x.new_zeros(1, 1, 2)
    return torch.lstm(x, (start, start), (inner, outer), False, 1, 0.0, False, False, False)


def with_numbers(x):
    """Each is converted to the tensor's type first."""
    small, tenths = (x.detach().abs() * 50).to(torch.uint8), torch.arange(4).double() / 10
    line = torch.linspace(-1.5, 7.3, 9, dtype=torch.int64)
    return small.fmod(-3), small % -3, small // -2, line, torch.searchsorted(tenths, 0.2 - 1e-12)


def with_one_element(x):
    """On either side, and also if it is a tensor without axes."""
    small, minus = (x.detach().abs() * 50).to(torch.uint8) | 1, torch.tensor(-3)
    return (
        (torch.remainder(-3, small), -3 // small, small % minus, small // minus, minus.fmod(small)),
        (small < -3, small.maximum(minus), small.clamp(max=minus)),
        torch.searchsorted(small.sort().values, 300),
        torch.linspace(-3, 101, 5, dtype=torch.uint8),
    )


def resizing(x):
    """The sizes stay or double, although the scales are not 1 and 2."""
    with torch.no_grad():
        return F.interpolate(x, scale_factor=(1.2, 2.2)), F.interpolate(x, None, 1.2, "bilinear")


# Eager mode is the independent implementation.
LOWERINGS = [
    (writes, (4, 3), (4,)),
    (training, (5, 4, 3), (4,), (4,)),
    (optimising, (2, 3)),
    (recurring, (3, 1, 4), (8, 4), (8, 2)),
    (wrapping, (9,)),
    (with_numbers, (9,)),
    (with_one_element, (9,)),
    (lambda x: F.interpolate(x, scale_factor=2), (1, 2, 2, 2, 3)),
    (resizing, (1, 2, 4, 4)),
    (with_nan, (6, 4)),
    (attend, (1, 4, 5, 8), (1, 2, 5, 8), (1, 2, 5, 8)),
    (lambda x, w, b: F.conv2d(x, w, b, 2, 1, (1, 2), 2), (2, 4, 7, 8), (6, 2, 3, 2), (6,)),
    (lambda x, w: F.conv_transpose1d(x, w, None, 3, 1, 2), (2, 3, 5), (3, 2, 4)),
    (lambda x: F.max_pool2d(x.relu(), 3, 2, 1, ceil_mode=True, return_indices=True), (2, 6, 7)),
    (lambda x: F.avg_pool2d(x, 3, 2, 1, True) + F.adaptive_avg_pool2d(x, 4), (2, 6, 6)),
    (
        lambda x, w: (F.layer_norm(x, (8,), w), F.group_norm(x, 2), F.rms_norm(x, (8,))),
        (2, 4, 8),
        (8,),
    ),
    (lambda x: F.cross_entropy(x, torch.tensor([1, -100, 4]), label_smoothing=0.1), (3, 5)),
    (lambda rows: F.embedding(torch.tensor([[5, 1], [5, 2]]), rows, padding_idx=2), (7, 3)),
    (lambda x: (x.sort(0), x.topk(2), x.max(1), x.std(0)), (4, 5)),
    (lambda x: F.interpolate(x, scale_factor=1.5, mode="bilinear"), (1, 2, 4, 4)),
]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("row", LOWERINGS, ids=range(len(LOWERINGS)))
def test_a_lowering_agrees_with_eager_mode_and_sees_a_small_fault(row, dtype):
    f, *shapes = row
    trace = trace_of(f, Call(draw(*shapes, dtype=dtype)), gradients=True)
    eager = [array.bits for array in trace.graph.outputs.values()]
    spoilt = [x * 1.001 + 1e-4 if x.dtype.kind == "f" else x ^ x.dtype.type(1) for x in eager]
    with Judge(trace) as judge:
        result = judge(eager, {"max_undecided": 0.0 if f is with_nan else 0.1})[1]
        assert result.ok and not result.notes, result
        assert {output.verdict for output in judge(spoilt, {})[1].outputs} == {"wrong"}


def verdicts(f, x, *others):
    """Of eager mode's result, and of each other one."""
    with Judge(trace_of(f, Call((x,)))) as judge:
        return [judge([y.numpy()], {})[1].verdict for y in (f(x), *others)]


@pytest.mark.parametrize("f", [torch.signbit, partial(torch.copysign, torch.tensor(2.0))])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_only_the_sign_of_nan_is_open(f, dtype):
    x = torch.tensor([math.nan, *range(-39, 40, 2)], dtype=dtype)
    others = [f(x.where(torch.arange(41) != place, -x)) for place in (0, 1)]
    assert [each == "wrong" for each in verdicts(f, x, *others)] == [False, False, True]


def test_an_angle_heeds_the_sign_of_zero_and_keeps_nan():
    x = torch.tensor([-0.0, math.nan, *range(-39, 40, 2)])
    for f in (torch.angle, lambda x: x.atan2(-x.abs())):
        assert verdicts(f, x, f(x).nan_to_num()) == ["ok", "wrong"]


def test_a_whole_point_of_an_integer_linspace_may_round_down():
    def f(x):
        return torch.linspace(-3, 7, 7, dtype=x.dtype)

    x = torch.zeros(7, dtype=torch.int64)
    lines = [torch.tensor([-3, -1, 0, middle, 3, 5, 7]) for middle in (1, 2, 3)]
    assert verdicts(f, x, *lines) == ["ok", "ok", "ok", "wrong"]


@pytest.mark.parametrize(
    ("shape", "layout"),
    [((1, 4, 4, 64), torch.channels_last), ((1, 4, 2, 2, 4), torch.channels_last_3d)],
)
def test_a_resize_is_undecided_where_eager_modes_kernels_disagree(shape, layout):
    f, x = partial(F.interpolate, scale_factor=2.2), torch.randn(shape)
    y = x.contiguous(memory_format=layout)
    assert verdicts(f, x, f(y)) == verdicts(f, y, f(x)) == ["inconclusive"] * 2


def test_a_gradient_is_undecided_where_eager_modes_is_not_that_of_its_resize():
    f = partial(F.interpolate, scale_factor=2.2)
    with Judge(trace_of(f, Call(draw((1, 1, 4))), gradients=True)) as judge:
        assert [x.verdict for x in judge(judge.eager, {})[1].outputs] == ["ok", "inconclusive"]


def test_a_result_that_shares_the_fault_of_a_composite_does_not_pass(monkeypatch):
    monkeypatch.setitem(COMPOSITES, "fmax", torch.minimum)
    args = torch.ones(3), torch.zeros(3)
    with pytest.raises(AssertionError, match="(?s)INCONCLUSIVE.*disagrees with eager mode"):
        assert_correct(torch.fmax, args, torch.minimum(*args))


def test_a_tensor_without_axes_is_rounded_to_the_type_of_the_edges():
    f = partial(torch.bucketize, boundaries=torch.tensor([0.1, 0.2]), right=True)
    assert verdicts(f, torch.tensor(0.1, dtype=torch.float64)) != ["wrong"]


def test_bucketize_does_not_compare_each_element_with_each_edge():
    args = torch.rand(100), torch.arange(1000) / 1000
    nodes = trace_of(torch.bucketize, Call(args)).graph.nodes
    assert not any(node.op == "ReduceSum" for node in nodes)
    assert_correct(torch.bucketize, args, torch.bucketize(*args))


def rms_norm(x, weight, used=None):
    mean = x.float()[..., :used].square().sum(-1, keepdim=True) / x.shape[-1]
    return (x * torch.rsqrt(mean + 1e-5) * weight).to(x.dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_norm_may_scale_before_it_shifts(dtype):
    x, weight, bias = (x.detach() for x in draw((63, 63), (63,), (63,), dtype=dtype))
    assert_implements(F.group_norm, F.group_norm, (x * 30, 63, weight, bias, 0.1))


def test_assert_correct_takes_a_function():
    args = draw((4, 64), (64,))
    assert_correct(rms_norm, args, F.rms_norm(args[0], (64,), args[1], 1e-5))
    with pytest.raises(AssertionError, match="WRONG  the given outputs on rms_norm"):
        assert_correct(rms_norm, args, F.rms_norm(args[0], (64,), args[1], 1e-3))


def overlapping(x):
    return x.clone().as_strided((2, 2), (1, 1)).add_(1)


@pytest.mark.parametrize(
    ("f", "why"),
    [
        (lambda x: x / x.sum().item(), "computed numbers leave PyTorch at program_cases.py"),
        (lambda x: torch.from_numpy(x.numpy() / 3), "computed numbers leave PyTorch"),
        (lambda x: torch.view_as_complex(x.view(2, 2)).exp().real, "aten.exp.default at"),
        (overlapping, "overlaps itself, which has no defined result"),
        (lambda x: F.dropout(x), "random"),
    ],
)
def test_what_the_lowering_cannot_follow_does_not_pass(f, why):
    x = torch.rand(4)
    with pytest.raises(AssertionError, match=f"(?s)INCONCLUSIVE.*{why}"):
        assert_correct(f, x, f(x))


def kernel_arguments(dtype=torch.bfloat16):
    return tuple(x.detach() for x in draw((8, 512), (512,), dtype=dtype))


def test_an_honest_kernel_passes():
    def kernel(x, weight):
        assert x.is_contiguous()
        return F.rms_norm(x, weight.shape, eps=1e-5) * weight

    answer = assert_implements(kernel, rms_norm, kernel_arguments(), axes=["n", "n"])
    assert answer.results[-1].model == "an odd length of n"
    assert answer.results[0].notes[-1] == "not judged on other strides, as the kernel refuses it"


def caching():
    seen = {}
    return lambda x, weight: seen.setdefault(x.data_ptr(), rms_norm(x, weight)).clone()


def counting():
    calls = iter(range(1, 99))
    return lambda x, weight: rms_norm(x, weight) * next(calls)


@pytest.mark.parametrize(
    ("kernel", "where"),
    [
        (lambda x, w: rms_norm(x.float(), w * 1.0).mul(1.01).to(x.dtype), "the given arguments\n"),
        (lambda x, w: rms_norm(x, w, -1), "a spike in the last element"),
        (lambda x, w: rms_norm(x, w, x.shape[-1] // 64 * 64), "an odd length of n"),
        (lambda x, w: rms_norm(x.mul_(2), w), "x is changed"),
        (caching(), "other values in the same tensors"),
        (counting(), "in a second call"),
    ],
)
def test_a_faulty_kernel_fails(kernel, where):
    with pytest.raises(AssertionError, match=f"(?s)WRONG.*{where}"):
        assert_implements(kernel, rms_norm, kernel_arguments(), axes=["n", "n"])


def test_a_kernels_gradient_is_judged():
    class Square(torch.autograd.Function):
        forward = staticmethod(lambda context, x: (context.save_for_backward(x), x * x)[1])
        backward = staticmethod(lambda context, dy: dy * context.saved_tensors[0])

    with pytest.raises(AssertionError, match="gradient of x .* 5 of 5 elements wrong"):
        assert_implements(Square.apply, lambda x: x * x, draw((5,)))


def test_a_miscompiled_module_is_wrong_although_its_export_is_right():
    class Planted(nn.Module):
        def forward(self, x):
            return x * (3 if torch.compiler.is_dynamo_compiling() else 2)

    net = nn.Sequential(nn.Linear(3, 3), Planted())
    answer = ulpine.check(net, torch.ones(3), backend="inductor:mode=dynamo", inside="never")
    verdicts = [(each.backend, each.verdict) for each in answer.results]
    assert verdicts == [("inductor:mode=dynamo", "wrong"), ("module", "ok")]


def test_compare_finds_where_an_export_differs(tmp_path):
    from support import write_model

    def f(x):
        return (x.exp() + x).tanh()

    graph = "g (float[4] x) => (float[4] y) { e = Exp(x) s = Sub(e, x) y = Tanh(s) }"
    found = ulpine.compare(f, write_model(tmp_path / "b.onnxtxt", graph), torch.randn(4))
    assert found.verdict == "wrong" and found.first_difference.b == "s"
    assert found.first_difference.a.startswith("program_cases.py:")


def test_a_backward_pass_that_swaps_its_gradients_is_caught():
    class Swapped(torch.autograd.Function):
        @staticmethod
        def forward(context, q, k):
            return q * 2, k * 2

        @staticmethod
        def backward(context, of_q, of_k):
            return of_k * 2, of_q * 2

    with pytest.raises(AssertionError, match="gradient of q"):
        assert_implements(Swapped.apply, lambda q, k: (q * 2, k * 2), draw((3, 4), (3, 4)))


def test_a_result_that_is_no_tensor_counts():
    x = torch.ones(3)
    assert_correct(lambda x: (x * 2, len(x)), x, (x * 2, 3))
    with pytest.raises(AssertionError, match="is 999, not 3"):
        assert_correct(lambda x: (x * 2, len(x)), x, (x * 2, 999))


def test_no_verdict_outlives_a_change_to_what_a_function_reads():
    x, gain = torch.ones(3), torch.tensor(2.0)
    assert_correct(lambda x: x * gain, x, x * 2)
    gain += 1
    with pytest.raises(AssertionError, match="WRONG"):
        assert_correct(lambda x: x * gain, x, x * 2)


def test_a_large_attention_passes_with_only_its_last_sum_rounded_and_a_gain_does_not():
    args = [x.detach() for x in draw((1, 64, 128, 128), (1, 1, 16, 128), (1, 1, 16, 128))]
    args = [x.bfloat16() for x in args]
    f = partial(F.scaled_dot_product_attention, enable_gqa=True)
    assert assert_correct(f, args, f(*args)).results[0].json["shadows"] == 0
    with pytest.raises(AssertionError, match="WRONG"):
        assert_correct(f, args, (f(*args).float() * 1.03).bfloat16())


def test_a_saved_function_runs_again_and_does_not_say_where_its_file_was(tmp_path):
    def f(x):
        return x * (3 if torch.compiler.is_dynamo_compiling() else 2)

    spec = "inductor:mode=dynamo"
    folder = ulpine.check(f, torch.ones(3), backend=spec, out=tmp_path).results[0].path
    for file in folder.glob("program.*"):
        assert os.fsencode(os.path.dirname(__file__)) not in file.read_bytes()
    assert ulpine.check(folder / "program.py", backend="torch").ok


def test_precision_calls_the_kernel_in_this_process():
    lock, calls = threading.Lock(), []  # a lock cannot be pickled

    def kernel(x):
        with lock:
            calls.append(x.stride())
        return (x.exp() - 1).where(x != 0.5, 7)

    x = torch.ones(512, 2, dtype=torch.bfloat16).T
    found = ulpine.precision(kernel, lambda x: x.expm1(), x, ranges={"x": (0.25, 1)}, max_ulp=4)
    assert not found and found.max_abs_error == pytest.approx(7 - math.expm1(0.5))
    assert (found.worst[0] == 0.5).all() and (x == 1).all()
    assert set(calls) == {x.stride()}


def test_the_generator_can_use_every_template():
    assert unusable_templates(TorchGenerator) == []
    assert follows_from_the_seed(TorchGenerator)


def test_a_reduction_begins_with_what_bears_on_the_wrong_output():
    def f(a, alias, b):
        unrelated = b.sin()
        alias.add_(1)
        return a.reshape(a.size(0) * 2, -1), unrelated

    calls = [Call((x := torch.ones(n, 4), x[1:], torch.ones(2))) for n in (2, 3)]
    script = script_of(Scribe(Program(f, calls)))
    assert len(script.calls) == 2 and "a.size(0) * 2" in script.source()[0]
    first = script.outputs[0]
    assert [x.op for x in edits.ancestors(script, first).statements] == ["reshape"]
    assert [x.op for x in edits.connected(script, first).statements] == ["add_", "reshape"]
    assert [len(group) for group in edits.groups(script)] == [1, 2]
    assert edits.edited(script, None, "groups", [1]).outputs == script.outputs[1:]


def test_taps_follow_the_path_that_a_program_takes_when_it_is_compiled():
    def f(x):
        halves = x * (0.5 if torch.compiler.is_compiling() else 1)
        wave = x.sin()
        return (halves + halves if torch.compiler.is_compiling() else halves) + wave

    def program(function=f):
        return Program(function, [Call((torch.arange(3.0),))])

    plain = script_of(Scribe(program()))
    path, same = as_compiled(program, plain)
    assert [each.op for each in path.statements] == ["mul", "sin", "add", "add"]
    assert same == {"v3": "v3"}  # the wave, as each other line gives something else there
    straight = partial(program, torch.sin)
    assert as_compiled(straight, script_of(Scribe(straight()))) is None


def test_a_value_whose_gradient_differs_on_the_compiled_path_is_not_tapped_there():
    def f(x):
        first = x.sin()
        again = first if torch.compiler.is_compiling() else x.sin()
        return first.exp() + again

    def program():
        return Program(f, [Call(draw(3))])

    plain = script_of(Scribe(program()))
    ops = {each.results[0]: each.op for each in plain.statements}
    assert [ops[name] for name in as_compiled(program, plain)[1]] == ["exp", "add"]


@pytest.mark.parametrize(
    ("cancelling", "limit", "verdict"),
    [(2, None, "ok"), (6, None, "inconclusive"), (2, 0.01, "inconclusive")],
)
def test_an_inner_gradient_may_partly_cancel(cancelling, limit, verdict):
    def f(a, w):
        return (a * 3) @ w

    w = torch.ones(8, 2)
    first, second = cotangent(torch.empty(2), 0)
    w[:cancelling] = 2**28 * torch.stack([second, -first])
    checked = ulpine.check(f, (*draw((1, 8)), w), backend="torch", max_undecided=limit)
    assert checked.verdict == verdict


def test_only_results_with_elements_in_common_share_storage():
    x = torch.ones(4, 6)
    results = {
        "left": x[:, :2],
        "right": x[:, 2:],
        "column": x[:, 3],
        "bytes": x[3, :1].view(torch.uint8)[3],
    }
    assert shared_storage({}, results) == [
        "column shares storage with right",
        "bytes shares storage with left",
    ]


def test_the_gradient_follows_a_foreach_write_through_a_view():
    def f(x):
        y = x + 1
        torch._foreach_mul_([view := y[::2]], 5)
        return view + 1

    seen = Trace(Program(f, [Call(draw((4,)))])).graph.outputs["gradient of x"]
    assert seen.bits.tolist() == [5 * -9.5 / 8, 0, 5 * -2.5 / 8, 0]


def plain_attention(q, k, v, mask, causal, scale):
    scores = q @ k.mT * scale + (0 if mask is None else mask)
    hidden = torch.ones_like(scores, dtype=torch.bool).triu(1) & causal
    return scores.masked_fill(hidden, -math.inf).softmax(-1) @ v


def stand_in(op):
    """What a CUDA kernel of attention, or its backward pass, gives for the arguments' names."""

    def kernel(*args, **kwargs):
        given = bound(op, args, kwargs)
        rest = given.get("attn_bias"), given["is_causal"], given["scale"]
        operands = [given[name].detach().requires_grad_() for name in ("query", "key", "value")]
        with torch._C._SetExcludeDispatchKeyGuard(torch.DispatchKey.AutogradFunctionality, False):
            with torch.enable_grad():
                results = [plain_attention(*operands, *rest)]
            if "backward" in op.name():
                results = torch.autograd.grad(results, operands, args[0])
        others = op._schema.returns[len(results) :]
        blanks = [torch.zeros(1) if str(each.type) == "Tensor" else 0 for each in others]
        return (*(x.detach() for x in results), *blanks)

    return kernel


@pytest.mark.parametrize("kind", ["flash", "efficient", "cudnn"])
def test_attention_of_cuda_is_lowered(kind):
    name = f"_scaled_dot_product_{kind}_attention"
    forward, backward = (getattr(torch.ops.aten, name + end).default for end in ("", "_backward"))
    *args, mask = draw(*[(1, 2, 5, 8)] * 3, (1, 2, 5, 5))
    rest = () if kind == "flash" else (mask.detach(), True)
    with torch.library._scoped_library("aten", "IMPL") as library:
        for op in (forward, backward):
            library.impl(op, stand_in(op), "CPU")
        trace = trace_of(
            lambda *x: forward(*x, *rest, is_causal=True, scale=0.3)[0], Call(args), gradients=True
        )
    eager = [array.bits for array in trace.graph.outputs.values()]
    with Judge(trace) as judge:
        assert len(eager) == 4 and judge(eager, {})[1].ok
        assert {x.verdict for x in judge([x * 1.001 for x in eager], {})[1].outputs} == {"wrong"}


def test_a_program_is_loaded_on_its_backends_device(tmp_path):
    (file := tmp_path / "program.py").write_text(
        "import torch\nf = torch.nn.Linear(2, 2)\ndef inputs(): return (torch.ones(2),)"
    )
    job = {"file": str(file), "folder": os.getcwd(), "seed": 0}
    for device in ("meta", "cpu"):
        program = load({**job, "device": device})
        assert {x.device.type for x in (*program.inputs().values(), program.f.weight)} == {device}
