"""One name for each operator, whether ONNX, PyTorch or TensorFlow spelled it."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from .plan import Refused

ACTIVATIONS = ("selu", "elu", "relu", "leaky_relu", "softplus", "gelu", "silu", "tanh", "sigmoid")

SYNONYMS = {
    "silu": "swish",
    "conv": "conv1d conv2d conv3d convolution depthwise_conv2d_native",
    "conv_transpose": "conv_transpose1d conv_transpose2d conv_transpose3d conv2d_backprop_input",
    "matmul": "linear dense gemm mm bmm addmm batch_matmul batch_matmul_v2 batch_matmul_v3",
    "max_pool": "max_pool1d max_pool2d max_pool3d",
    "avg_pool": "average_pool avg_pool1d avg_pool2d avg_pool3d",
    "batch_norm": "batch_normalization fused_batch_norm_v3 batch_norm1d batch_norm2d batch_norm3d",
    "layer_norm": "layer_normalization",
    "group_norm": "group_normalization",
    "instance_norm": "instance_normalization instance_norm1d instance_norm2d instance_norm3d",
    "rms_norm": "rms_normalization",
    "attention": "scaled_dot_product_attention multi_head_attention_forward multi_head_attention",
    "add": "add_v2 bias_add",
    "sub": "rsub subtract",
    "mul": "multiply",
    "div": "real_div truediv true_divide divide",
    "floor_div": "floor_divide",
    "sum": "reduce_sum",
    "mean": "reduce_mean",
    "log_softmax": "",
    "logcumsumexp": "cumulative_logsumexp",
}


def letters(name: str) -> str:
    return re.sub(r"[_\-\s]", "", name.lower())


NAMES = {
    **{letters(name): name for name in ACTIVATIONS},
    **{letters(word): name for name, more in SYNONYMS.items() for word in (name, *more.split())},
}


def canonical(spelling: str) -> str:
    """Each of "LeakyRelu", "leaky_relu_" and "nn.LeakyReLU" gives leaky_relu."""
    key = letters(spelling.rsplit(".", 1)[-1])
    return NAMES.get(key, key)


@dataclass
class Swap:
    """The user's own code, in place of an operator or of each module of a class."""

    target: str
    source: str  # "file.py:name"
    code: Callable[..., Any]
    modules: int = 0  # how many it has replaced


class Choice:
    """The operators that run in the narrow type, and a count of those that a model calls."""

    def __init__(self, spellings: Iterable[str], swaps: Iterable[Swap] = ()) -> None:
        self.spellings = {canonical(spelling): spelling for spelling in spellings}
        self.swaps = list(swaps)
        self.called: Counter[str] = Counter()
        self.running = ""  # the chosen operator in hand, which is left here if it fails

    def __contains__(self, name: str) -> bool:
        return name in self.spellings or "all" in self.spellings

    def takes(self, name: str) -> bool:
        self.called[name] += 1
        return name in self

    def swap_for(self, name: str) -> Swap | None:
        return next((s for s in self.swaps if not s.modules and canonical(s.target) == name), None)

    def parts(self) -> dict[str, Choice]:
        """Each operator that was called and each swap, by itself."""
        parts = {name: Choice([name]) for name in self.calls(True)}
        return parts | {swap.source: Choice([], [swap]) for swap in self.swaps}

    def calls(self, chosen: bool) -> dict[str, int]:
        return {name: count for name, count in self.called.items() if (name in self) == chosen}

    def require_called(self, framework_names: Callable[[], Iterable[str]]) -> None:
        """An operator that never runs would show no drift, and so pass for a harmless one."""
        if not self.called:
            raise Refused(
                "the model calls no float32 operator that ulpine can see",
                "give the model as plain Python, not scripted, traced or compiled",
            )
        listing = f"the model calls {', '.join(sorted(self.called))}"
        swapped = {canonical(swap.target): swap.target for swap in self.swaps if not swap.modules}
        for name, spelling in (self.spellings | swapped).items():
            if (name == "all" and name not in swapped) or name in self.called:
                continue
            if name in NAMES.values() or name in map(canonical, framework_names()):
                raise Refused(f'the model never calls "{spelling}" on float32 values', listing)
            near = difflib.get_close_matches(name, [*self.called, "all"], 1)
            near = near or difflib.get_close_matches(name, NAMES.values(), 1)
            guess = f"did you mean {near[0]}? " if near else ""
            raise Refused(f'unknown operator "{spelling}"', guess + listing)
