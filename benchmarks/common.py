"""What the benchmarks share: arguments, inputs, running and measuring ulpine, and tables."""

import argparse
import contextlib
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
import psutil
from fetch_models import DEFAULT_FOLDER

ULPINE = Path(os.environ.get("ULPINE") or DEFAULT_FOLDER.parent / "build/bin/ulpine")
CORES = len(os.sched_getaffinity(0))  # choose them with taskset
MAIN_MODELS = ["resnet18", "minilm", "distilgpt2"]
LEVELS = {
    "none": ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "basic": ort.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "all": ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
}

Command = Sequence[str | Path]
Inputs = dict[str, np.ndarray]
Result = dict[str, Any]  # one entry of "results" in check's JSON


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--models",
        type=Path,
        default=DEFAULT_FOLDER,
        metavar="DIR",
        help="where the models are; missing ones are fetched into it",
    )
    return parser


def draw_inputs(name: str, seed: int, batch: int = 1, sequence: int = 16) -> Inputs:
    """Normal pixels, or uniform tokens that are all attended to; in the model's input order."""
    random = np.random.default_rng(seed)
    if name.startswith("resnet"):
        return {"pixels": random.standard_normal((batch, 3, 224, 224), dtype=np.float32)}
    name = name.partition("-")[0]
    vocabulary = {"minilm": 30522, "distilgpt2": 50257, "smollm2": 49152}[name]
    tokens = random.integers(vocabulary, size=(batch, sequence))
    inputs = {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}
    if name == "minilm":
        inputs["token_type_ids"] = np.zeros_like(tokens)
    return inputs


def save_inputs(inputs: Inputs, folder: Path) -> dict[str, Path]:
    files = {name: folder / f"input_{index}.npy" for index, name in enumerate(inputs)}
    for name, file in files.items():
        np.save(file, inputs[name])
    return files


def repeated(flag: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]


def input_flags(inputs: Inputs, folder: Path) -> list[str]:
    files = save_inputs(inputs, folder)
    return repeated("--input", (f"{name}={file}" for name, file in files.items()))


def ort_session(model: Path | bytes, level: str, threads: int = CORES) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level = LEVELS[level]
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run(command: Command, accepted: Sequence[int] = (0,)) -> str:
    """The command's output. Any other exit status ends the benchmark, as its figure is void."""
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in accepted:
        words = " ".join(map(str, command))
        sys.exit(f"error: exit status {done.returncode} from {words}\n{done.stdout}{done.stderr}")
    return done.stdout


def backend_python(name: str) -> Path:
    """Of the backend's own environment, which is set up if need be."""
    return Path(run([DEFAULT_FOLDER.parent / "scripts/setup", name]).split(": ", 1)[1].strip())


def check(model: Path, *flags: str) -> list[Result]:
    """One result for each backend, in their order."""
    output = run([ULPINE, "check", model, "--json", *flags], accepted=(0, 1, 3))
    return json.loads(output)["results"]


def max_sigma(result: Result) -> float:
    return max((float(output["max_sigma"]) for output in result["outputs"]), default=0.0)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cpu_seconds() -> float:
    """Of this process and all that it has started, whether they have ended or not."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    """After one call to warm up."""
    work()
    return statistics.median(seconds(work) for _ in range(repeats))


@dataclass
class PeakMemory:
    """Resident bytes."""

    own: int = 0
    children: int = 0
    together: int = 0


def peak_memory(command: Command) -> PeakMemory:
    """Sampled every millisecond, and later less often. Time the command in another run."""
    peak = PeakMemory()
    start = time.perf_counter()
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            own = process.memory_info().rss
            children = sum(child.memory_info().rss for child in process.children(recursive=True))
            peak.own, peak.children = max(peak.own, own), max(peak.children, children)
            peak.together = max(peak.together, own + children)
        time.sleep(max(0.001, (time.perf_counter() - start) / 2000))
    if process.returncode != 0:
        sys.exit(f"error: exit status {process.returncode} from {command[0]}")
    return peak


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def milliseconds(duration: float) -> str:
    return f"{duration * 1e3:,.1f} ms"


def print_hardware() -> None:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = found[1] if found else platform.machine()
    memory = psutil.virtual_memory().total / 2**30
    print(f"{processor}; cores: {CORES}; {memory:.0f} GiB; ONNX Runtime {ort.__version__}")


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Markdown. Rows appear as they are computed."""
    print()
    print_row(header)
    print("|" + "---|" * len(header))
    for row in rows:
        print_row(row)
