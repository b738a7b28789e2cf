"""Twins in PyTorch. A function mode casts around the calls that the model makes."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from . import torch_fp8
from .networks import LEAK
from .operators import Choice, canonical
from .plan import Plan, Refused
from .torch_swaps import call_swapped, swap_modules
from .twin import ADAM_DECAY, ADAM_EPSILON, MOMENTUM, map_nested, scores_of

# They make, move or compare values. Narrowing a comparison would change dropout's masks.
NOT_ARITHMETIC = re.compile(
    r"new_.*|.*_like|.*_as|.*_copy|copy|clone|fill|zero|normal|uniform|bernoulli|multinomial|eq|ne"
    r"|lt|le|gt|ge|is.*|arg.*|cat|concat|stack|repeat|tile|roll|flip|pad|gather|index_select"
)
# These write to their running statistics without saying so.
KEEP_STATISTICS = ("batch_norm", "instance_norm")


@functools.cache
def operator_of(function: Any) -> str:
    """Empty for views, conversions and queries, which must see the tensor itself."""
    name = getattr(function, "__name__", "").split(".")[0]
    if name.startswith("__"):
        name = re.sub(r"^[ri](?=add|sub|mul|div|truediv|floordiv|pow|matmul|mod)", "", name[2:-2])
        name = {"truediv": "div", "floordiv": "floor_divide", "mod": "remainder"}.get(name, name)
    name = name.strip("_")
    if not name or NOT_ARITHMETIC.fullmatch(name):
        return ""
    packet = getattr(torch.ops.aten, name, None)
    if not hasattr(packet, "overloads"):
        layer = getattr(function, "__module__", None) == functional.__name__
        return canonical(name) if layer else ""
    assert packet is not None
    results = [r for each in packet.overloads() for r in getattr(packet, each)._schema.returns]
    views = any(r.alias_info is not None and not r.alias_info.is_write for r in results)
    return canonical(name) if not views and any("Tensor" in str(r.type) for r in results) else ""


def is_float32(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype == torch.float32


class Narrowing(TorchFunctionMode):
    """Autograd then runs the gradient of each such call in the narrow type too."""

    def __init__(self, choice: Choice, dtype: torch.dtype) -> None:
        super().__init__()
        self.choice, self.dtype = choice, dtype

    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        keywords, name = keywords or {}, operator_of(function)
        operands: dict[int, torch.Tensor] = {}
        map_nested(lambda v: is_float32(v) and operands.update({id(v): v}), [arguments, keywords])
        if not name or not operands:
            return function(*arguments, **keywords)
        if swap := self.choice.swap_for(name):
            usual = function

            def function(*arguments: Any, **keywords: Any) -> Any:
                return call_swapped(swap, usual, arguments, keywords)

        if not self.choice.takes(name):
            return function(*arguments, **keywords)

        simulated = self.dtype.itemsize == 1
        narrowed = torch_fp8.operand if simulated else torch.Tensor.to
        copies = {key: narrowed(operand, self.dtype) for key, operand in operands.items()}
        arguments, keywords = map_nested(lambda v: copies.get(id(v), v), (arguments, keywords))
        self.choice.running = name
        result = function(*arguments, **keywords)
        self.choice.running = ""

        written = {}
        for key, copy in copies.items():
            operand = operands[key]
            statistic = name in KEEP_STATISTICS and operand.ndim == 1 and not operand.requires_grad
            if copy is not operand and (copy._version > 0 or statistic):
                written[id(copy)] = operand.copy_(copy)

        def widened(value: Any) -> Any:
            if simulated and is_float32(value):
                return torch_fp8.result(written.get(id(value), value))
            narrow = isinstance(value, torch.Tensor) and value.dtype == self.dtype
            return written.get(id(value), value.float()) if narrow else value

        return map_nested(widened, result)


class Network(torch.nn.Module):
    def __init__(self, weights: dict[str, np.ndarray], activation: str) -> None:
        super().__init__()
        for name, weight in weights.items():
            outputs, inputs = weight.shape[:2]
            layer: Any = (
                torch.nn.Conv2d(inputs, outputs, 3, padding=1)
                if weight.ndim == 4
                else torch.nn.Linear(inputs, outputs)
            )
            layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.zeros(outputs)})
            self.add_module(name, layer)
        self.activation = getattr(functional, activation)
        if activation == "leaky_relu":
            self.activation = functools.partial(self.activation, negative_slope=LEAK)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for conv in (self.conv1, self.conv2):
            x = functional.max_pool2d(self.activation(conv(x)), 2, ceil_mode=True)
        return self.dense2(self.activation(self.dense1(x.flatten(1))))


class Update:
    """One weight's optimiser. torch.optim would import the compiler, which doubles the start."""

    def __init__(self, weight: torch.Tensor, plan: Plan) -> None:
        self.weight, self.plan, self.steps = weight, plan, 0
        self.mean = torch.zeros_like(weight)
        self.square = torch.zeros_like(weight) if plan.optimizer == "adam" else None

    def apply(self) -> None:
        if self.weight.grad is None:
            return
        gradient, rate = self.weight.grad.to_dense() / self.plan.loss_scale, self.plan.learning_rate
        if self.square is None:
            self.weight.add_(self.mean.mul_(MOMENTUM).add_(gradient), alpha=-rate)
            return
        self.steps += 1
        self.mean.lerp_(gradient, 1 - MOMENTUM)
        self.square.lerp_(gradient.square(), 1 - ADAM_DECAY)
        spread = (self.square / (1 - ADAM_DECAY**self.steps)).sqrt() + ADAM_EPSILON
        self.weight.addcdiv_(self.mean, spread, value=-rate / (1 - MOMENTUM**self.steps))


class TorchTwin:
    def __init__(self, model: Any, example: np.ndarray, choice: Choice | None, plan: Plan) -> None:
        self.plan, self.model = plan, model.to(plan.device)
        self.mode: Any = contextlib.nullcontext()
        self.predict(example)  # lazy layers make their weights now
        if choice is not None:
            for swap in choice.swaps:
                swap_modules(model, swap)
            model.to(plan.device)
            self.mode = Narrowing(choice, getattr(torch, plan.dtype))
        self.trained = [(name, p) for name, p in model.named_parameters() if p.requires_grad]
        self.updates = [Update(weight, plan) for _, weight in self.trained]

    def scores(self, x: np.ndarray, training: bool) -> torch.Tensor:
        batch = torch.tensor(x, device=self.plan.device)
        self.model.train(training)
        with torch.set_grad_enabled(training), self.mode:
            return scores_of(self.model(batch))

    def survey(self, x: np.ndarray, y: np.ndarray) -> None:
        self.scores(x, training=True)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.scores(x, training=False).float().numpy(force=True)

    def step(self, x: np.ndarray, y: np.ndarray) -> float:
        scores, labels = self.scores(x, training=True), torch.tensor(y, device=self.plan.device)
        if labels.is_floating_point():
            loss = functional.mse_loss(scores.float(), labels)
        else:
            loss = functional.cross_entropy(scores.float().flatten(0, -2), labels.flatten())
        self.model.zero_grad()
        (loss * self.plan.loss_scale).backward()
        with torch.no_grad():
            for update in self.updates:
                update.apply()
        return loss.item()

    def copy_from(self, other: TorchTwin) -> None:
        self.model.load_state_dict(other.model.state_dict())

    def weights(self) -> list[tuple[str, np.ndarray]]:
        return [(name.rpartition(".")[0] or name, p.numpy(force=True)) for name, p in self.trained]

    def assign(self, weights: list[np.ndarray]) -> None:
        with torch.no_grad():
            for (_, weight), value in zip(self.trained, weights, strict=True):
                weight.copy_(torch.tensor(value))


class Torch:
    product, version, channels_last = "torch", str(torch.__version__), False

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # or cuBLAS is not repeatable
        try:
            torch.empty(1, device=plan.device).cpu()
        except Exception as error:
            raise Refused(f"PyTorch cannot use device={plan.device}: {error}") from error
        torch.set_num_threads(plan.threads)
        torch.backends.cudnn.allow_tf32 = False
        torch.set_float32_matmul_precision("highest")
        torch.set_deterministic_debug_mode("warn")

    def reseed(self, seed: int, building: bool) -> None:
        if self.plan.device == "cpu" and not building:
            torch.default_generator.manual_seed(seed)  # torch.manual_seed is slow
        else:
            torch.manual_seed(seed)

    def built_in(self, weights: dict[str, np.ndarray], activation: str) -> Any:
        return Network(weights, activation)

    def twin(self, model: Any, example: np.ndarray, choice: Choice | None) -> TorchTwin:
        if not isinstance(model, torch.nn.Module):
            raise Refused(
                f"{self.plan.model} returned a {type(model).__name__}, not a torch.nn.Module",
                "for a Keras model, add -b tensorflow",
            )
        if any(isinstance(part, torch.jit.ScriptModule) for part in model.modules()):
            raise Refused(f"{self.plan.model} holds TorchScript, whose operators cannot be changed")
        return TorchTwin(model, example, choice, self.plan)

    def operator_names(self) -> Iterable[str]:
        return [*dir(torch), *dir(functional)]
