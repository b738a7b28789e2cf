"""How many planted faults ulpine and the fixed tolerances catch, and how many they falsely raise.

One fault at a time is planted at 10%, 50% and 90% of the way through the nodes that it applies
to: Conv, MatMul and Gemm; Gelu; or normalisations. Unoptimised ONNX Runtime runs the faulty
model, and every judge sees those same outputs. ulpine judges them by the clean model, and only
`wrong` counts. The tolerances compare them with unoptimised ONNX Runtime on the clean model.
Clean runs are the clean model at each optimisation level, so for the tolerances a quarter of
them compare that baseline with itself.

Polygraphy  an element is off by more than 1e-5, both absolutely and relatively
abs 1e-4    MT-DLComp's and IREE's rule
NNSmith     an element is off by more than 1e-3 + 1e-2 |baseline|
RMS ×2      the RMS error against `ulpine run` is over twice the baseline's: the rule of PyTorch's
            minifier, without the 1e-3 tolerance under which it accepts anything
"""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import common
import numpy as np
import onnx
from faults import HARD_KINDS, KINDS, LOST_EPSILON, faults_in, planted
from fetch_models import fetch

CLEAN = "clean"
UNFOLDED = {"resnet18": "resnet18-batchnorm"}  # the usual export has no epsilon left to lose


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))


# Whether a result is accepted, given it, the baseline and the exact answer.
TOLERANCES: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray], object]] = {
    "Polygraphy": lambda got, base, _: np.all(abs(got - base) <= 1e-5 * np.maximum(1, abs(base))),
    "abs 1e-4": lambda got, base, _: np.all(abs(got - base) <= 1e-4),
    "NNSmith": lambda got, base, _: np.allclose(got, base, rtol=1e-2, atol=1e-3),
    "RMS ×2": lambda got, base, exact: rms(got - exact) <= 2 * rms(base - exact),
}
JUDGES = ["ulpine", *TOLERANCES]


@dataclass(frozen=True)
class Run:
    kind: str
    where: str
    output: np.ndarray


@dataclass(frozen=True)
class Trial:
    model: str
    seed: int
    kind: str
    where: str
    result: common.Result
    unchanged: bool  # the output has the baseline's bits
    alarms: dict[str, bool]  # by judge


def replaying_backend(output: np.ndarray, folder: Path) -> str:
    folder.mkdir()
    np.save(folder / "output_0.npy", output)
    script = folder / "replay"
    script.write_text('#!/bin/sh\nexec cp "$(dirname "$0")/output_0.npy" "$3"\n')
    script.chmod(0o755)
    return "command:exe=" + re.sub(r"[\\,+]", r"\\\g<0>", str(script))


def judge(
    path: Path, seed: int, inputs: common.Inputs, baseline: np.ndarray, runs: list[Run]
) -> Iterator[Trial]:
    """All the runs go to one `ulpine check`, so that they share its shadows."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        flags = [*common.input_flags(inputs, folder), "--seed", str(seed)]
        common.run([common.ULPINE, "run", path, *flags, "-o", folder / "exact"])
        exact = np.load(folder / "exact/output_0.npy")
        specs = [replaying_backend(run.output, folder / str(n)) for n, run in enumerate(runs)]
        results = common.check(path, *flags, *common.repeated("-b", specs))
    for run, result in zip(runs, results, strict=True):
        if result["verdict"] not in ("ok", "wrong", "inconclusive", "overflow"):
            raise SystemExit(f"error: a saved output was not judged: {result}")
        alarms = {"ulpine": result["verdict"] == "wrong"}
        alarms |= {name: not ok(run.output, baseline, exact) for name, ok in TOLERANCES.items()}
        unchanged = np.array_equal(run.output, baseline)
        yield Trial(path.stem, seed, run.kind, run.where, result, unchanged, alarms)


def faulty_runs(path: Path, inputs: common.Inputs, kinds: Sequence[str]) -> Iterator[Run]:
    model = onnx.load(path)
    for fault in faults_in(model.graph):
        if fault.kind in kinds:
            (output,) = common.ort_session(planted(model, fault), "none").run(None, inputs)
            where = f"{fault.place}: {model.graph.node[fault.index].op_type} #{fault.index}"
            yield Run(fault.kind, where, output)


def trials_of(
    path: Path, kinds: Sequence[str], seeds: int, fault_seeds: int, sequence: int
) -> Iterator[Trial]:
    sessions = {level: common.ort_session(path, level) for level in common.LEVELS}
    for seed in range(max(seeds, fault_seeds)):
        inputs = common.draw_inputs(path.stem, seed, sequence=sequence)
        outputs = {level: session.run(None, inputs)[0] for level, session in sessions.items()}
        # Judged apart from the faults, or clean runs would gain from the shadows that those need.
        if seed < seeds:
            clean = [Run(CLEAN, f"opt={level}", output) for level, output in outputs.items()]
            yield from judge(path, seed, inputs, outputs["none"], clean)
        if seed < fault_seeds:
            faulty = list(faulty_runs(path, inputs, kinds))
            yield from judge(path, seed, inputs, outputs["none"], faulty)


def tally(title: str, trials: list[Trial], kinds: Sequence[str]) -> list[object]:
    chosen = [trial for trial in trials if trial.kind in kinds]
    alarms = [f"{sum(trial.alarms[name] for trial in chosen)}/{len(chosen)}" for name in JUDGES]
    return [title, *alarms]


def print_summary(trials: list[Trial]) -> None:
    present = {trial.kind for trial in trials}
    rows = [tally(kind, trials, [kind]) for kind in KINDS if kind in present]
    rows.append(tally("**all of these**", trials, list(KINDS)))
    rows += [tally(f"hard: {kind}", trials, [kind]) for kind in HARD_KINDS]
    rows.append(tally("**false alarms on clean runs**", trials, [CLEAN]))
    common.print_table(["fault", *JUDGES], rows)
    for kind in KINDS | HARD_KINDS:
        if unchanged := sum(trial.unchanged for trial in trials if trial.kind == kind):
            print(f"\n{unchanged} of the faults '{kind}' change no bit of the output.")


def detail(trial: Trial) -> list[object]:
    raised = ", ".join(name for name in TOLERANCES if trial.alarms[name])
    verdict, sigma = trial.result["verdict"], f"{common.max_sigma(trial.result):.3g}"
    return [trial.model, trial.seed, trial.kind, trial.where, verdict, sigma, raised]


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("--only", action="append", choices=common.MAIN_MODELS, help="this model")
    parser.add_argument("--seeds", type=common.count, default=5, help="inputs for clean runs")
    parser.add_argument("--fault-seeds", type=common.count, default=1, help="inputs for each fault")
    parser.add_argument("--sequence", type=common.count, default=16, help="tokens in an input")
    parser.add_argument("--verbose", action="store_true", help="list every run")
    args = parser.parse_args()

    common.print_hardware()
    sizes = args.seeds, args.fault_seeds, args.sequence
    trials: list[Trial] = []
    for name in args.only or common.MAIN_MODELS:
        trials += trials_of(fetch(name, args.models), [*KINDS, *HARD_KINDS], *sizes)
        if name in UNFOLDED:
            trials += trials_of(fetch(UNFOLDED[name], args.models), [LOST_EPSILON], *sizes)
    print_summary(trials)
    if args.verbose:
        header = ["model", "seed", "fault", "where", "ulpine", "max_sigma", "also raised by"]
        common.print_table(header, map(detail, trials))


if __name__ == "__main__":
    main()
