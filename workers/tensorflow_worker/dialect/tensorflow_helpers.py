"""What tensorflow.txt calls where one TensorFlow operator is not enough."""

import functools
import math
from typing import Any

import tensorflow as tf
from shapes import (
    Pairs,
    axes_from,
    cropped,
    padded_average,
    per_channel,
    reduced_axes,
    require,
    spatial_axes,
    widened,
    window,
)
from tensorflow import Tensor


def values(x: Tensor) -> Any:
    return x.numpy().tolist()


# tf.clip_by_value lets the lower bound win where they cross; ONNX the upper.
def clip(x: Tensor, low: Any, high: Any) -> Tensor:
    x = x if low is None else tf.maximum(x, low)
    return x if high is None else tf.minimum(x, high)


def reduce(
    operator: Any, x: Tensor, axes: Any, keepdims: bool = True, noop_with_empty_axes: bool = False
) -> Tensor:
    return operator(x, reduced_axes(x.shape, axes, noop_with_empty_axes), keepdims)


def pad_last_axes(x: Tensor, pairs: Pairs, value: Any) -> Tensor:
    x, pairs = cropped(x, [(0, 0)] * (len(x.shape) - len(pairs)) + pairs)
    if not any(any(pair) for pair in pairs):
        return x
    return tf.pad(x, pairs, constant_values=tf.constant(value, x.dtype))


# tf.matmul takes no vectors.
def matmul(a: Tensor, b: Tensor) -> Tensor:
    if len(b.shape) == 1:
        return tf.squeeze(matmul(a, b[:, None]), -1)
    return tf.squeeze(tf.matmul(a[None], b), -2) if len(a.shape) == 1 else tf.matmul(a, b)


# TensorFlow's kernels for the processor want the channels last.
def channels_last(operator: Any, x: Tensor, *arguments: Any, **options: Any) -> Tensor:
    rank = len(x.shape)
    y = operator(tf.transpose(x, [0, *range(2, rank), 1]), *arguments, **options)
    return tf.transpose(y, [0, rank - 1, *range(1, rank - 1)])


def conv(x: Tensor, w: Tensor, bias: Any, group: int = 1, **options: Any) -> Tensor:
    strides, dilations, pairs, _ = window(x.shape, w.shape[2:], **options)
    require(max(strides) == 1 or max(dilations) == 1, "Conv with both strides and dilations")
    require(group == 1 or len(pairs) < 3, "Conv in groups over three axes")
    x, w = pad_last_axes(x, pairs, 0), tf.transpose(w, [*spatial_axes(w.shape), 1, 0])
    y = channels_last(tf.nn.convolution, x, w, strides, "VALID", dilations=dilations)
    return y if bias is None else y + tf.reshape(bias, per_channel(y.shape))


def max_pool(x: Tensor, kernel: list[int], **options: Any) -> Tensor:
    strides, dilations, pairs, overhang = window(x.shape, kernel, **options)
    require(max(dilations) == 1, "MaxPool with dilations")
    x = pad_last_axes(x, widened(pairs, overhang), -math.inf)
    return channels_last(tf.nn.max_pool, x, kernel, strides, "VALID")


def average_pool(x: Tensor, kernel: Any, count_include_pad: bool = False, **options: Any) -> Tensor:
    strides, dilations, pairs, overhang = window(x.shape, kernel, **options)
    require(max(dilations) == 1, "AveragePool with dilations")
    include = count_include_pad or not any(any(pair) for pair in pairs)
    ones = tf.ones([1, 1, *x.shape[2:]], x.dtype)
    pool = functools.partial(
        channels_last, tf.nn.avg_pool, ksize=kernel, strides=strides, padding="VALID"
    )
    return padded_average(pool, pad_last_axes, x, ones, pairs, overhang, include)


def batch_norm(x: Tensor, vectors: list[Tensor], epsilon: float) -> Tensor:
    mean, variance, bias, scale = (tf.reshape(v, per_channel(x.shape)) for v in vectors)
    return tf.nn.batch_normalization(x, mean, variance, bias, scale, epsilon)


def statistics(x: Tensor, axis: int, epsilon: float, dtype: Any = tf.float32) -> list[Tensor]:
    mean, variance = tf.nn.moments(tf.cast(x, dtype), axes_from(x.shape, axis), keepdims=True)
    return [mean, tf.math.rsqrt(variance + epsilon)]


# ONNX takes the statistics of 16-bit floats in float32.
def layer_norm(x: Tensor, scale: Tensor, bias: Any, axis: int, epsilon: float) -> Tensor:
    wide = tf.cast(x, tf.float32) if x.dtype.size < 4 else x
    mean, factor = statistics(wide, axis, epsilon, wide.dtype)
    y = (wide - mean) * factor * tf.cast(scale, wide.dtype)
    return tf.cast(y if bias is None else y + tf.cast(bias, wide.dtype), x.dtype)


def gradient(function: Any, x: Tensor, dy: Tensor) -> Tensor:
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x, dy)
