"""GraphNet's Paddle samples: how many of a random draw are judged, and a fault planted in one.

FOLDER is paddle_samples of github.com/PaddlePaddle/GraphNet. `scripts/setup paddle` comes first.
"""

import argparse
import json
import random
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common import (
    ULPINE,
    Command,
    backend_python,
    count,
    cpu_seconds,
    print_hardware,
    print_table,
    run,
)

# As a device would be whose float32 kernel is 1% off, in the third stage of ResNet-18.
FAULT = """\
import paddle
relu = paddle._C_ops.relu
is_hit = lambda x: x.dtype == paddle.float32 and x.shape[1] == 256
paddle._C_ops.relu = lambda x: relu(x) * (1.01 if is_hit(x) else 1)
"""


def judged(sample: Path, flags: argparse.Namespace, backend: str = "paddle") -> tuple[str, str]:
    """Its verdict, and what stood in the way. The limit is on each process's own time."""
    command: Command = [
        "prlimit",
        f"--cpu={flags.limit}",
        ULPINE,
        "check",
        sample,
        "--json",
        "-j",
        "1",
        f"--timeout={flags.limit}",
    ]
    done = subprocess.run(
        [*command, "-b", backend, "--max-memory", flags.max_memory], capture_output=True, text=True
    )
    if done.returncode < 0:
        return "not finished", f"signal {-done.returncode}"
    results = json.loads(done.stdout or "{}").get("results")
    if not results or "verdict" not in results[0]:
        return "refused", done.stderr.strip().partition("\n")[0]
    result = results[0]
    if result["verdict"] == "error" and backend == "paddle":
        verdict, rest = judged(sample, flags, "paddle:mode=static")
        return verdict, f"as a static graph, since eager mode fails. {rest}"
    trusts = any("not lowered" in note for note in result["notes"]) or result.get("trusted_nodes")
    remarks = [*result["notes"], *filter(None, [result.get("message")])]
    return result["verdict"] + ", in part" * bool(trusts), "; ".join(remarks).partition("\n")[0]


def survey(flags: argparse.Namespace) -> None:
    samples = sorted(map(str, flags.folder.rglob("model.py")))
    drawn = [Path(file).parent for file in random.Random(flags.seed).sample(samples, flags.count)]
    verdicts = []

    def rows() -> Iterator[list[object]]:
        for place in flags.only or range(len(drawn)):
            start = cpu_seconds()
            verdict, remarks = judged(drawn[place], flags)
            verdicts.append(verdict)
            name = drawn[place].relative_to(flags.folder)
            yield [
                place,
                name,
                verdict,
                f"{cpu_seconds() - start:.0f}",
                remarks[:200],
            ]

    print_table(["", f"sample, of {len(samples)}", "verdict", "CPU-seconds", "notes"], rows())
    decided = sum(verdict in ("ok", "wrong") for verdict in verdicts)
    print(f"\n{decided} of {len(verdicts)} are judged with no trusted node")


def planted(original: Path, batch: int, folder: Path) -> None:
    sample = shutil.copytree(original, folder / original.name)
    meta = sample / "input_meta.py"
    meta.write_text(re.sub(r"shape = \[\d+", f"shape = [{batch}", meta.read_text()))
    healthy = backend_python("paddle")
    (folder / "sitecustomize.py").write_text(FAULT)
    faulty, test = folder / "python", folder / "test_bug.py"
    faulty.write_text(f'#!/bin/sh\nPYTHONPATH="{folder}" exec "{healthy}" "$@"\n')
    faulty.chmod(0o755)
    command: Command = [ULPINE, "bisect", sample, "-b", f"paddle:python={faulty}"]
    report = json.loads(run([*command, "--emit-test", test, "--json", "-j", "1"], accepted=(0, 1)))
    lines = (sample / "model.py").read_text().splitlines()
    for suspect in report["suspects"]:
        number = int(suspect["node"].rpartition(":")[2])
        print(f"suspect: {suspect['node']}\n{lines[number - 2]}\n{lines[number - 1]}")
    own, written = {line.strip() for line in lines} - {""}, test.read_text().splitlines()
    others = [line for line in written if line.strip() not in own]
    print(f"{cpu_seconds():.0f} CPU-seconds")
    print(f"Of the test's {len(written)} lines, {len(others)} are not in model.py")
    runs = [("reference", healthy), ("healthy", healthy), ("faulty", faulty)]
    for name, python in runs:
        flags = ["--is-reference"] * (name == "reference")
        said = subprocess.run([python, test, *flags], capture_output=True, text=True).stderr
        print(f"{name}: {said.splitlines()[-1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=count, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", type=int, nargs="+", help="places in the draw")
    parser.add_argument("--limit", type=count, default=900, help="CPU-seconds for a process")
    parser.add_argument("--max-memory", default="14G")
    parser.add_argument(
        "--planted",
        type=count,
        metavar="BATCH",
        help="bisect a fault in ResNet-18, whose own is 64",
    )
    flags = parser.parse_args()
    print_hardware()
    if not flags.planted:
        return survey(flags)
    with tempfile.TemporaryDirectory() as folder:
        planted(flags.folder / "PaddleX/ResNet18", flags.planted, Path(folder))


if __name__ == "__main__":
    main()
