"""compare, and what it returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._options import Options, flags_of, require_known
from ._program import run
from ._results import Judged, Verdict
from ._subject import Model, prepare

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._subject import Values

OUTPUT_FIGURES = (
    *("sqnr_db", "cosine", "max_abs_error"),
    *("top1_agreement", "top5_agreement", "kl_divergence"),
)
LAYER_FIGURES = ("sqnr_db", "own_sqnr_db", "effect_sqnr_db", "cosine", "clipped")


@dataclass(frozen=True, kw_only=True)
class Difference:
    a: str  # the likeliest node of each model's segment
    b: str
    a_value: str  # where the segments end
    b_value: str
    verdict: Verdict
    sample: int
    problem: str | None  # if the two values cannot be held side by side

    def __str__(self) -> str:
        problem = f": {self.problem}" if self.problem else ""
        return f"{self.verdict} at {self.a} in A and {self.b} in B{problem}"


@dataclass(frozen=True, kw_only=True)
class ComparedOutput:
    name: str
    verdict: Verdict
    # None for another shape.
    sqnr_db: float | None = None
    cosine: float | None = None
    max_abs_error: float | None = None
    # Only for logits and probabilities.
    top1_agreement: float | None = None
    top5_agreement: float | None = None
    kl_divergence: float | None = None

    def __str__(self) -> str:
        loss = "" if self.sqnr_db is None else f", SQNR {self.sqnr_db:.1f} dB"
        return f"{self.name}  {self.verdict}{loss}"


@dataclass(frozen=True, kw_only=True)
class Layer:
    a: str
    b: str
    sqnr_db: float  # in B's own run
    own_sqnr_db: float  # when its segment is fed A's values
    cosine: float
    clipped: float  # the share of A's values that B's range cannot hold
    effect_sqnr_db: float | None = None  # at the outputs, with only this layer's loss


@dataclass(frozen=True, kw_only=True)
class Comparison(Judged):
    differences: tuple[Difference, ...]
    outputs: tuple[ComparedOutput, ...]
    layers: tuple[Layer, ...]
    notes: tuple[str, ...]
    message: str | None  # why nothing was compared

    @property
    def first_difference(self) -> Difference | None:
        return self.differences[0] if self.differences else None

    def __str__(self) -> str:
        lines = [self.verdict.upper(), self.message, *self.outputs, *self.differences, *self.notes]
        return "\n  ".join(str(line) for line in lines if line is not None)


def _figures(json: dict[str, Any], keys: tuple[str, ...]) -> dict[str, float]:
    return {key: float(json[key]) for key in keys if key in json}


def _read_difference(json: dict[str, Any]) -> Difference:
    keys = ("a", "b", "a_value", "b_value", "verdict", "sample")
    return Difference(**{key: json[key] for key in keys}, problem=json.get("problem"))


def compare(
    a: Model,
    b: Model | None = None,
    inputs: Values | None = None,
    *,
    through: str | None = None,
    all: bool = False,
    max_error: float | str | None = None,
    samples: int | None = None,
    effects: int | None = None,
    **options: Unpack[Options],
) -> Comparison:
    """Did converting, optimising or quantising `a` to `b` change it, and where?

    In place of `b`, `through` is a shell command that reads {in} and writes {out}. `max_error` is
    an absolute error of any output element, or a share of the largest, such as "2%".
    """
    require_known("compare", options, Options.__optional_keys__ - {"trust"})
    own = {"through": through, "all": all, "max_error": max_error, "samples": samples}
    flags = flags_of({**options, **own, "effects": effects})
    exports_a, exports_b = callable(a), callable(b)
    # Held against its own lowering, a faulty export shows where it differs.
    lowers_a = exports_a and through is None and "export_options" not in options
    with (
        prepare(
            a, inputs, options if exports_a or not exports_b else {}, as_program=lowers_a
        ) as first,
        prepare(
            b, inputs if exports_b else None, options if exports_b else {}, optional=True
        ) as second,
    ):
        paths = [first.path] if b is None else [first.path, second.path]
        document = run(
            "compare", [*paths, *first.input_flags, *flags], first.scratch, first.needs_own_workers
        )
    return Comparison(
        json=document,
        verdict=document["verdict"],
        differences=tuple(map(_read_difference, document["differences"])),
        outputs=tuple(
            ComparedOutput(
                name=each["name"], verdict=each["verdict"], **_figures(each, OUTPUT_FIGURES)
            )
            for each in document["outputs"]
        ),
        layers=tuple(
            Layer(a=each["a"], b=each["b"], **_figures(each, LAYER_FIGURES))
            for each in document["layers"]
        ),
        notes=tuple(document["notes"]),
        message=document.get("message"),
    )
