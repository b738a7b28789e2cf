"""The lowering of Paddle's operators, held to its answers. test_frameworks.py runs this file."""

from functools import partial

import paddle
import paddle.nn.functional as F
import pytest
import ulpine
from ulpine._paddle import in_process
from ulpine._paddle.lowering import eagerly, lower_script
from ulpine._paddle.program import flat_calls
from ulpine._paddle.scripts import eager_run, traced_script, with_writes
from ulpine._paddle.statements import own_statements
from ulpine._tracing.in_process import check_script
from ulpine._tracing.loading import Call
from ulpine.testing import assert_correct

paddle.seed(0)
X, IMAGE = paddle.randn([4, 6]), paddle.randn([2, 4, 7, 6])
PLACES = paddle.to_tensor([3, 0, 2, 1])


def functions(x):
    return [
        F.gelu(x) + F.gelu(x, True) + F.hardswish(x) + F.hardsigmoid(x) + F.relu6(4 * x),
        F.silu(x) + F.elu(x, 0.5) + F.leaky_relu(x, 0.1) + F.softplus(x, 2, 1) + x.tanh(),
        F.prelu(x, x[0]) + paddle.scale(x, 2.0, 0.5, False) + x.clip(-0.5, 0.25) ** 2,
        x % 0.7 + x.floor() + paddle.where(x > x[0], x.exp(), x.sin()).maximum(x),
        (x * 9).astype("int32") // 4 + (x * 9).astype("int32") % -4,
        (x * 1e-20 == 0).logical_and(x != x[1]),
        F.binary_cross_entropy_with_logits(x, F.sigmoid(x), reduction="none"),
        F.binary_cross_entropy(F.sigmoid(x), F.sigmoid(-x)),
        F.dropout(x, 0.25, training=False, mode="downscale_in_infer"),
        paddle.arange(1, 13, 2, "float32") + paddle.linspace(0, 1, 6) + paddle.full_like(x, 3),
    ]


def moves(x, places):
    y = x * 1
    y[1:3, ::2] = 7.0
    y[3] = x[0]
    y[places[:2]] = x[:2] * 2
    y[y < -1] = 0.5
    return [
        y,
        paddle.concat([x[:, ::-2], *x.split([1, -1], 1)], 1).flip(0).roll(2, 1).tile([2, 1, 1]),
        paddle.stack(paddle.meshgrid(x[0], x[:, 1]), -1).transpose([2, 0, 1]).triu(1),
        x.gather(places, 1) + F.embedding(places, x, padding_idx=2)[:, :4],
        x.gather_nd(places.reshape([2, 2])) + x.take_along_axis(places[:, None], 1),
        paddle.scatter(x, places[:2], x[:2]) + paddle.scatter(x, places // 2, x, overwrite=False),
        F.pad(x, [1, 0, 0, 2], value=1.5),
        x.repeat_interleave(3, 1) + F.one_hot(places, 18),
        x.masked_select(x > 0).sum() + (x > 0).nonzero().sum().astype("float32"),
    ]


def sums(x, places):
    return [
        x.sum(0) + x.mean() + x.max(0) + x.prod(0) + x.cumsum(1) + x.norm(2, 1, keepdim=True),
        *x.topk(2),
        x.argsort(0, descending=True) + x.floor().argsort(stable=True),
        x.logsumexp(1),
        x.argmin(1) + (x > 0).any(1).astype("int64"),
        paddle.matmul(x, x, transpose_x=True) + paddle.einsum("ij,ik->kj", x, F.softmax(x)),
        F.linear(x, x.T, x[:, 0]),
        F.cross_entropy(x, places, ignore_index=2),
        F.layer_norm(x, [6], x[0], x[1]),
    ]


def images(x):
    kernel, last, gain = x[:, :2, :3, :2], x.transpose([0, 2, 3, 1]), x[0, :, 0, 0] * 1
    return [
        F.conv2d(x, kernel, None, 2, [1, 0, 0, 2], [1, 2], 2),
        F.conv2d(last, x[:, :, :2, :2], stride=2, padding="SAME", data_format="NHWC"),
        F.conv2d_transpose(x, kernel.tile([2, 1, 1, 1]), None, 2, 1, output_padding=1),
        F.max_pool2d(x, 3, 2, 1, ceil_mode=True) + F.avg_pool2d(x, 3, 2, 1, True),
        F.avg_pool2d(x, 3, 2, 1, exclusive=False),
        F.adaptive_avg_pool2d(x, [3, 4]) + F.adaptive_avg_pool2d(x, 1),
        F.batch_norm(x, gain, gain * gain, gain, gain) + F.group_norm(x, 2, 1e-5, gain, gain),
        F.batch_norm(x, gain * 1, gain * gain, gain, gain, training=True),
        F.interpolate(x, scale_factor=1.5) + F.interpolate(x, scale_factor=1.5, mode="bilinear"),
        F.interpolate(x, [5, 9], mode="bilinear", align_corners=True),
        F.interpolate(x, [5, 9], mode="bilinear", align_mode=1),
        F.interpolate(x, [1, 9], mode="bicubic") + F.interpolate(x, [1, 9], mode="bilinear"),
        F.grid_sample(x, last[..., :2].tanh()),
        F.pad(x, [1, 2, 0, 1], "reflect"),
    ]


CASES = [(functions, X), (moves, X, PLACES), (sums, X, PLACES), (images, IMAGE)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_each_result_is_decided_and_right(case):
    f, *args = case
    (result,) = in_process.check_given(f, args, f(*args), {}).results
    assert result.verdict == "ok" and not result.notes, str(result)
    assert [each.undecided for each in result.outputs if each.undecided] == []


def test_the_python_functions_take_a_layer():
    layer = paddle.nn.Sequential(paddle.nn.Linear(6, 3), paddle.nn.Tanh())
    assert_correct(layer, X, layer(X))
    with pytest.raises(AssertionError, match="WRONG"):
        assert_correct(layer, X, layer(X) * 1.001)
    (result,) = ulpine.check(layer, needing_gradient(X)).results
    assert (result.backend, result.verdict) == ("paddle", "ok")
    assert {"gradient of input", "gradient of self.0.bias"} <= {x.name for x in result.outputs}


def judged(f, *args):
    """With gradients and writes, as the tracer sees them."""
    (call,) = flat_calls(f, [Call(args)])
    call.may_differentiate = True
    seen = eager_run(call)
    script = with_writes(traced_script(call, seen, "f"), seen)
    lower, evaluate = (lambda graph: lower_script(graph, script)), partial(eagerly, script)
    (result,) = check_script(script, lower, evaluate, seen.values, {}).results
    assert result.verdict == "ok" and not result.notes, str(result)
    assert [each.undecided for each in result.outputs if each.undecided] == []
    return [each.name for each in result.outputs]


def smooth(x, y):
    size = x.abs() + 0.5
    return [
        F.gelu(x) + F.gelu(x, True) + F.hardswish(3 * x) + F.hardsigmoid(3 * x) + F.relu6(4 * x),
        F.silu(x) + F.elu(x, 0.5) + F.leaky_relu(x, 0.1) + F.softplus(x, 2, 1) + x.tanh(),
        x.sin() * x.cos() + x.erf() + x.exp() - x.expm1() / y[0] + F.log_sigmoid(x) + F.relu(x),
        size.log() + size.log1p() + size.sqrt() + size.rsqrt() + size.reciprocal() + size**y,
        x.square() + x**3 + x.clip(-0.5, 0.25) + F.hardtanh(x) + F.sigmoid(x) + x.floor(),
        x.maximum(x[0]) + x.minimum(x[1]) + paddle.where(x > 0, x, y[0]) + paddle.add_n([x, y]),
        x.masked_fill(y > 0, 2.0) + x.astype("float64").astype("float32") + x.detach() * y,
        F.binary_cross_entropy_with_logits(x, F.sigmoid(y).detach()),
        F.dropout(x, 0.25, training=False, mode="downscale_in_infer"),
    ]


def summing(x, places):
    stack = x.reshape([2, 2, 6])
    return [
        x.sum(0) + x.mean() + x.max(0) + x.amin(0) + x.cumsum(1) + x.norm(2, 1, keepdim=True),
        x.clip(-0.5, 0.5).max(1) + x.clip(-0.5, 0.5).amax(1) + x.logsumexp(1),
        paddle.matmul(x, x, transpose_x=True) + F.softmax(x)[0] + F.log_softmax(x, 0)[1],
        paddle.matmul(stack, stack[:1], transpose_y=True) + stack @ x[:2].T,
        x @ x[0] + x[:, 0] @ x[:, :4],
        F.linear(x, x.T, x[:, 0]),
        F.cross_entropy(x, places, ignore_index=2),
        F.layer_norm(x, [6], x[0], x[1]),
    ]


def image_layers(x):
    chosen = images(x)
    return [*chosen[:2], *chosen[3:8], F.interpolate(x, scale_factor=1.5), chosen[-1]]


def needing_gradient(x):
    x = x.clone()
    x.stop_gradient = False
    return x


GRADIENTS = [(smooth, X, X.flip(1)), (summing, X, PLACES), (image_layers, IMAGE)]
GRADIENTS += [(lambda *given: moves(*given)[:5] + moves(*given)[6:], X, PLACES)]


@pytest.mark.parametrize("case", GRADIENTS, ids=lambda case: case[0].__name__)
def test_gradients(case):
    f, *args = case
    names = judged(f, *(needing_gradient(x) if x.is_floating_point() else x for x in args))
    assert any(name.startswith("gradient of ") for name in names)


def test_writes_reach_arguments_views_and_buffers():
    norm = paddle.nn.BatchNorm1D(6)

    def f(x, y):
        before, column = y.clone(), y[:, 1]
        x.add_(y)
        y[2].scale_(3.0)
        y[0] = 5.0
        return norm(x) + before, column * 2

    written = ["x", "y", "norm._mean", "norm._variance"]
    assert judged(f, X.clone(), X.exp())[2:] == [f"{name} after the call" for name in written]


@pytest.mark.parametrize("sign", [1, -1])
def test_branches_and_loops_follow_the_inputs(sign):
    def f(x):
        y = x.tanh()
        if x[0, 0] > 0:
            y = y * x
        while y.abs().sum() < 100:
            y = y * 1.7
        return y

    assert judged(f, needing_gradient(X * sign)) == ["output", "gradient of x"]


def test_no_one_is_blamed_for_what_the_trace_leaves_out():
    def f(x):
        return x.tanh() * (2 if paddle.in_dynamic_mode() else 1)

    assert in_process.check_given(f, [X], f(X), {}).verdict == "inconclusive"


def sets_an_item(x):
    y = paddle._C_ops.tanh(x)
    y[0] = 0.0
    return y


def scales_in_place(x):
    y = paddle._C_ops.tanh(x)
    _ = y.scale_(2.0)
    return y


def stops_a_gradient(x):
    y = paddle._C_ops.tanh(x)
    y.stop_gradient = True
    return y


@pytest.mark.parametrize("f", [sets_an_item, scales_in_place, stops_a_gradient])
def test_a_function_with_other_effects_is_traced_and_not_read(f):
    assert own_statements(f) is None


def test_a_range_may_add_up_its_steps():
    f = lambda x: paddle.arange(0, 100, 0.1, "float32") + x  # noqa: E731
    assert_correct(f, X[0, 0], f(X[0, 0]))
