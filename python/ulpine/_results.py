"""What the functions return. Classes may gain fields, so they are made by keyword only."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NoReturn, get_args

# In rising order of gravity.
Verdict = Literal[
    "ok", "inconclusive", "unsupported", "overflow", "wrong", "error", "timeout", "crash"
]
Cause = Literal["passes", "optimiser", "kernel", "unknown", "against", "backend", "given"]
NOT_FINDINGS = ("ok", "inconclusive", "unsupported")


@dataclass(frozen=True, kw_only=True)
class Element:
    index: tuple[int, ...]
    got: float
    expected: float
    band: float  # the largest difference that would have been accepted


@dataclass(frozen=True, kw_only=True)
class Output:
    name: str
    verdict: Verdict
    type: str  # what it should be, such as "float32[2,8]"
    elements: int
    wrong: int
    undecided: int
    undecided_reasons: Mapping[str, int]
    max_abs_error: float
    max_sigma: float  # the largest error, in standard deviations of rounding
    detectable: float  # the error that would have been seen in a typical element
    worst: Element | None
    problem: str | None  # a wrong shape or type
    pattern: str | None = None  # an error that many elements share
    # Against the truth, over all elements. None for a wrong shape or type.
    rms_error: float | None = None
    sqnr_db: float | None = None
    cosine: float | None = None
    gain_error: float | None = None

    def __str__(self) -> str:
        state = f"{self.wrong:,} of {self.elements:,} elements wrong"
        if not self.wrong:
            state = f"{self.verdict}, largest error {self.max_abs_error:.2g}"
        lines = [f"{self.name}  {self.type}  {self.problem or self.pattern or state}"]
        if self.worst and not self.pattern and self.verdict not in NOT_FINDINGS:
            worst = self.worst
            lines.append(
                f"worst at {list(worst.index)}: got {worst.got}, expected {worst.expected}, "
                f"allowed ±{worst.band:.2g}"
            )
        lines += [f"{n:,} undecided, because {why}" for why, n in self.undecided_reasons.items()]
        return "\n     ".join(lines)


@dataclass(frozen=True, kw_only=True)
class Answer:
    json: Mapping[str, Any] = field(repr=False, compare=False)  # as the program printed it

    # An object is true by default, which would let `assert check(...)` pass on any fault.
    def __bool__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} is neither true nor false: use .ok or .failed")


@dataclass(frozen=True, kw_only=True)
class Judged(Answer):
    verdict: Verdict

    @property
    def ok(self) -> bool:
        """It was judged, and is right."""
        return self.verdict == "ok"

    @property
    def failed(self) -> bool:
        """There is a finding. What could not be judged is neither ok nor failed."""
        return self.verdict not in NOT_FINDINGS


@dataclass(frozen=True, kw_only=True)
class Result(Judged):
    """One model, on one backend, with one set of inputs."""

    model: str
    backend: str  # a spec; "got" for given outputs; "module" for a torch.nn.Module's own
    sample: int
    outputs: tuple[Output, ...]
    product: str | None
    version: str | None
    message: str | None  # why there are no outputs
    hint: str | None
    overflow_node: str | None
    trusted_nodes: tuple[str, ...]  # computed by ONNX Runtime, and so not checked
    unreached: tuple[str, ...]  # branches and loops that no generated input runs
    path: Path | None  # the saved finding
    first_wrong: Node | None = None  # as the backend's inner values show
    cause: str | None = None  # a known one, of a `wrong`
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        who = {"got": "the given outputs", "module": "the module itself"}
        version = f" {self.version}" if self.version else ""
        title = f"{self.verdict.upper()}  {who.get(self.backend, self.backend)}{version}"
        shown = [output for output in self.outputs if output.verdict != "ok"] or self.outputs
        notes = {
            "": self.message,
            "the model's own type is too narrow at ": self.overflow_node,
            "trusted, not checked: ": ", ".join(self.trusted_nodes),
            "not tested, as no inputs were found that reach it: ": ", ".join(self.unreached),
            "first wrong node: ": self.first_wrong
            and f"{self.first_wrong.name} ({self.first_wrong.op})",
            "likely cause: ": self.cause,
            "note: ": "; ".join(self.notes),
            "hint: ": self.hint,
            "saved: ": self.path,
        }
        sample = f", sample {self.sample}" if self.sample else ""
        lines = [f"{title} on {self.model}{sample}", *map(str, shown)]
        return "\n  ".join(lines + [f"{label}{note}" for label, note in notes.items() if note])


def _own_values_note(names: tuple[str, ...]) -> list[str]:
    return [f"note: your own weights or inputs were saved: {', '.join(names)}"] if names else []


@dataclass(frozen=True, kw_only=True)
class Check(Judged):
    """`verdict` is the gravest of the results'."""

    results: tuple[Result, ...]
    own_values: tuple[str, ...] = ()  # your weights and inputs that the saved findings hold

    def __str__(self) -> str:
        return "\n".join([*map(str, self.results), *_own_values_note(self.own_values)])


@dataclass(frozen=True, kw_only=True)
class Node:
    name: str  # its own, or that of its first output
    op: str
    index: int  # its place in the file
    module: str | None  # its path in a torch.nn.Module, such as "layer1.0.conv1"; "" for the root

    def __str__(self) -> str:
        place = f" in {self.module}" if self.module and " in " not in self.name else ""
        return f"node {self.index}, {self.name} ({self.op}){place}"


@dataclass(frozen=True, kw_only=True)
class Suspect(Node):
    """The last node of a group that fails together, and what in the compiler is to blame."""

    passes: tuple[str, ...]
    cause: Cause
    cure: str | None  # a spec on which it is right
    group: tuple[Node, ...]  # empty after `reduce`, whose model takes its place
    result: Result

    def __str__(self) -> str:
        cure = f"; it is right on {self.cure}" if self.cure else ""
        culprit = " and ".join(self.passes) or self.cause
        return f"suspect: {super().__str__()}\n  culprit: {culprit}{cure}"


@dataclass(frozen=True, kw_only=True)
class Bisection(Judged):
    suspects: tuple[Suspect, ...]
    results: tuple[Result, ...]  # of the whole model
    flaky: bool
    more_faults: bool  # the model fails without the suspects too

    def __str__(self) -> str:
        return "\n".join(map(str, self.results + self.suspects))


@dataclass(frozen=True, kw_only=True)
class Reduction(Judged):
    path: Path | None  # the folder; None if the model does not fail
    nodes: int | None
    original_nodes: int | None
    suspect: Suspect | None  # a node of the original
    result: Result | None  # of the reduced model; None if time ran out before the first
    finished: bool  # or else `time` stopped it
    own_values: tuple[str, ...] = ()  # your weights and inputs that the folder holds

    def __str__(self) -> str:
        sizes = self.path and f"reduced from {self.original_nodes} to {self.nodes} in {self.path}"
        parts = [part for part in (self.result, self.suspect, sizes) if part is not None]
        parts += _own_values_note(self.own_values)
        return "\n".join(map(str, parts)) or "stopped before the model was judged"


@dataclass(frozen=True, kw_only=True)
class Finding:
    id: str  # the same in every campaign
    bug: str  # shared by findings that seem to have one cause
    title: str
    verdict: Verdict
    backend: str
    ops: tuple[str, ...]
    passes: tuple[str, ...]
    summary: str
    tests: int  # how many show it
    known: bool
    path: Path  # a folder that check, bisect and reduce accept

    def __str__(self) -> str:
        words = [self.id, self.verdict, " ".join(self.ops), " ".join(self.passes), self.summary]
        return "  ".join(filter(None, words)) + (" (known)" if self.known else "")


@dataclass(frozen=True, kw_only=True)
class Campaign(Answer):
    path: Path
    tests: int
    seconds: float
    outcomes: Mapping[str, int]
    findings: tuple[Finding, ...]

    @property
    def failed(self) -> bool:
        """There is a finding that is not known, or the seed of the mutants fails."""
        return "seed_failure" in self.json or not all(finding.known for finding in self.findings)

    @property
    def ok(self) -> bool:
        """Tests were judged, and nothing new was found."""
        return not self.failed and ("ok" in self.outcomes or bool(self.findings))

    def __str__(self) -> str:
        title = f"{self.tests:,} tests in {self.seconds:.0f} s; findings: {len(self.findings)}"
        return "\n  ".join([title, *map(str, self.findings)])


def gravest(results: tuple[Result, ...]) -> Verdict:
    return max((result.verdict for result in results), key=get_args(Verdict).index)


def require_ok(answer: Judged) -> None:
    __tracebackhide__ = True
    if not answer.ok:
        advice = "\nmax_undecided= allows more" if answer.verdict == "inconclusive" else ""
        raise AssertionError(f"{answer}{advice}")
