"""The lowering of Paddle's operators, held to its answers. test_frameworks.py runs this file."""

import paddle
import paddle.nn.functional as F
import pytest
import ulpine
from ulpine._paddle import in_process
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
    return [
        y,
        paddle.concat([x[:, ::-2], *x.split([1, -1], 1)], 1).flip(0).roll(2, 1).tile([2, 1, 1]),
        paddle.stack(paddle.meshgrid(x[0], x[:, 1]), -1).transpose([2, 0, 1]).triu(1),
        x.gather(places, 1) + F.embedding(places, x, padding_idx=2)[:, :4],
        x.gather_nd(places.reshape([2, 2])) + x.take_along_axis(places[:, None], 1),
        paddle.scatter(x, places[:2], x[:2]) + paddle.scatter(x, places // 2, x, overwrite=False),
        F.pad(x, [1, 0, 0, 2], value=1.5),
        F.one_hot(places, 5),
        x.masked_select(x > 0).sum() + (x > 0).nonzero().sum().astype("float32"),
    ]


def sums(x, places):
    return [
        x.sum(0) + x.mean() + x.max(0) + x.prod(0) + x.cumsum(1) + x.norm(2, 1, keepdim=True),
        *x.topk(2),
        x.argsort(0, descending=True) + x.floor().argsort(stable=True),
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
    assert [(x.backend, x.verdict) for x in ulpine.check(layer, X).results] == [("paddle", "ok")]
