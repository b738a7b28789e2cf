"""Twins that see the same batches, and how far apart they are."""

from __future__ import annotations

import contextlib
import math
import os
import random
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .examples import load_data
from .networks import activation_of, blaming, first_weights, load_builder, load_swap
from .operators import Choice
from .plan import MissingKernel, Plan, Refused, explain
from .twin import Framework, Twin

# How the frameworks word the lack of a kernel always names the type.
NARROW_TYPE = re.compile(r"float16|half|low precision|bf16", re.IGNORECASE)

Weights = list[tuple[str, np.ndarray]]


def start_framework(plan: Plan) -> Framework:
    if plan.framework == "torch":
        from .torch_twin import Torch

        return Torch(plan)
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    from .tensorflow_twin import TensorFlow

    return TensorFlow(plan)


def nudged(weights: Weights, seed: int) -> list[np.ndarray]:
    """Each weight one ulp up or down. Zeros stay, as processors may flush their neighbours."""
    coin = np.random.default_rng([seed, 3])
    ends = np.array([-np.inf, np.inf], np.float32)
    return [np.where(w == 0, w, np.nextafter(w, coin.choice(ends, w.shape))) for _, w in weights]


def distance(weights: Weights, baseline: Weights) -> dict[str, Any]:
    squares: dict[str, float] = {}
    sizes: dict[str, int] = {}
    largest, norm = [], 0.0
    for (layer, weight), (_, base) in zip(weights, baseline, strict=True):
        gap = np.abs(weight.astype(np.float64) - base)
        squares[layer] = squares.get(layer, 0) + float(np.square(gap).sum())
        sizes[layer] = sizes.get(layer, 0) + gap.size
        largest.append(gap.max(initial=0))
        norm += float(np.square(base, dtype=np.float64).sum())
    layers = [squares[layer] / max(sizes[layer], 1) for layer in squares]
    return {
        "drift": sum(layers),
        "layers": layers,
        "max_abs": float(np.max(largest)),
        "relative": math.sqrt(sum(squares.values()) / norm) if norm else 0.0,
    }


def judged(scores: np.ndarray, y: np.ndarray) -> tuple[float, float | None]:
    """The loss, and for classes the share that is right."""
    scores = scores.astype(np.float64)
    if y.dtype != np.int64:
        return float(np.square(scores - y).mean()), None
    right = (scores.argmax(-1) == y) & np.isfinite(scores.max(-1))
    scores -= scores.max(-1, keepdims=True)
    losses = np.log(np.exp(scores).sum(-1)) - np.take_along_axis(scores, y[..., None], -1)[..., 0]
    return float(losses.mean()), float(right.mean())


class Experiment:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.seed, self.steps = plan, plan.seed, 0
        self.activation = "" if plan.model else activation_of(plan)
        self.data = load_data(plan.data, for_built_in_network=not plan.model)
        self.framework = start_framework(plan)
        self.choice = Choice(plan.operators, map(load_swap, plan.swaps))
        self.batch_size = min(plan.batch_size, len(self.data.train[0]))
        last = self.framework.channels_last
        x, y = self.data.take(self.data.train, slice(self.batch_size), last)
        self.example = x
        self.make_twins({"baseline": None, "narrow": self.choice, "nudged": None})
        baseline, narrow, moved = self.twins.values()
        with blaming(plan.model, f"running the model on {x.dtype}{list(x.shape)}"):
            self.require_fit(baseline.predict(x), y)
            with self.turn_of("narrow"):
                narrow.survey(x, y)
        self.choice.require_called(self.framework.operator_names)
        self.calls = {"narrowed": self.choice.calls(True), "kept": self.choice.calls(False)}
        narrow.copy_from(baseline)
        moved.copy_from(baseline)
        before = [(layer, weight.copy()) for layer, weight in baseline.weights()]
        moved.assign(nudged(before, plan.seed))
        if any(distance(twin.weights(), before)["max_abs"] > 0 for twin in (baseline, narrow)):
            raise Refused(f"{plan.model} must build a model with new weights each time")

    def make_twins(self, choices: dict[str, Choice | None]) -> None:
        self.twins: dict[str, Twin] = {}
        self.batches = self.data.batches(self.batch_size, self.seed, self.framework.channels_last)
        build = self.builder(self.example.shape[1:])
        for name, choice in choices.items():
            self.twins[name] = self.make_twin(build, self.example, choice)
        self.losses: dict[str, list[float]] = {name: [] for name in self.twins}

    def restart(self, seed: int, apart: bool) -> None:
        """With `apart`, there is a further twin for each part of the choice."""
        self.seed, self.steps = seed, 0
        parts = {f"only {name}": part for name, part in self.choice.parts().items() if apart}
        self.make_twins({"baseline": None, "narrow": self.choice, **parts})
        baseline, *others = self.twins.values()
        for twin in others:
            twin.copy_from(baseline)

    def builder(self, shape: tuple[int, ...]) -> Callable[[], Any]:
        if self.plan.model:
            return load_builder(self.plan.model, {"shape": shape, "outputs": self.data.outputs})
        weights = first_weights(self.data.train[0].shape[1:], self.data.outputs, self.seed)
        return lambda: self.framework.built_in(weights, self.activation)

    def make_twin(self, build: Callable[[], Any], x: np.ndarray, choice: Choice | None) -> Twin:
        self.reseed(building=True)
        with blaming(self.plan.model, "building the model"):
            model = build()
        with blaming(self.plan.model, f"running the model on {x.dtype}{list(x.shape)}"):
            twin = self.framework.twin(model, x, choice)
        types = {str(weight.dtype) for _, weight in twin.weights()}
        if types != {"float32"}:
            has = " and ".join(sorted(types)) or "none"
            raise Refused(f"{self.plan.model} must have float32 weights to train; it has {has}")
        return twin

    def require_fit(self, scores: np.ndarray, y: np.ndarray) -> None:
        wanted = (*y.shape, self.data.outputs) if self.data.classifies else y.shape
        spare_classes = self.data.classifies and scores.shape[-1:] > wanted[-1:]
        if scores.shape[:-1] != wanted[:-1] or (scores.shape != wanted and not spare_classes):
            raise Refused(
                f"{self.plan.model} gives {list(scores.shape)}, "
                f"but the labels of {self.plan.data} need {list(wanted)}"
            )

    def reseed(self, building: bool = False) -> None:
        seed = int(np.random.SeedSequence([self.seed, self.steps]).generate_state(1)[0] >> 1)
        random.seed(seed)
        np.random.seed(seed)
        self.framework.reseed(seed, building)

    @contextlib.contextmanager
    def turn_of(self, name: str) -> Iterator[None]:
        """Gives each twin the same random numbers, for dropout and the like."""
        self.reseed()
        try:
            yield
        except Exception as error:
            narrow = name == "narrow" and self.plan.dtype != "float32"
            if isinstance(error, Refused) or not (narrow and NARROW_TYPE.search(str(error))):
                raise
            what = self.choice.running or "the model or its gradient"
            raise MissingKernel(
                f"{self.framework.product} {self.framework.version} cannot run {what} in "
                f"{self.plan.dtype} on {self.plan.device}: {explain(error)}"
            ) from error

    def describe(self) -> dict[str, Any]:
        sizes: dict[str, int] = {}
        for layer, weight in self.twins["baseline"].weights():
            sizes[layer] = sizes.get(layer, 0) + weight.size
        return {
            "product": self.framework.product,
            "version": self.framework.version,
            "activation": self.activation,
            "loss": "cross_entropy" if self.data.classifies else "squared_error",
            "train_examples": len(self.data.train[0]),
            "test_examples": len(self.data.test[0]),
            "batch_size": self.batch_size,
            "layers": [{"name": name, "weights": size} for name, size in sizes.items()],
            **self.calls,
        }

    def step(self) -> bool:
        """Whether every loss was finite."""
        x, y = next(self.batches)
        self.steps += 1
        for name, twin in self.twins.items():
            with blaming(self.plan.model, "training"), self.turn_of(name):
                self.losses[name].append(twin.step(x, y))
        return all(math.isfinite(losses[-1]) for losses in self.losses.values())

    def test(self, name: str) -> tuple[float, float | None]:
        batches = self.data.test_batches(self.batch_size, self.framework.channels_last)
        with blaming(self.plan.model, "testing"), self.turn_of(name):
            scores = np.concatenate([self.twins[name].predict(x) for x, _ in batches])
        with np.errstate(all="ignore"):
            return judged(scores, self.data.test[1])

    def measure(self) -> dict[str, Any]:
        baseline = self.twins["baseline"].weights()
        result = {}
        for name, twin in self.twins.items():
            loss, accuracy = self.test(name)
            losses, self.losses[name] = self.losses[name], []
            with np.errstate(all="ignore"):
                result[name] = {
                    "train_loss": sum(losses) / len(losses) if losses else None,
                    "loss": loss,
                    "accuracy": accuracy,
                    **distance(twin.weights(), baseline),
                }
        return result
