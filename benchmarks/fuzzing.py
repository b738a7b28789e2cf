"""ulpine fuzz beside NNSmith, on ONNX Runtime, each on one core for the same time.

Speed is of random graphs of 10 nodes at the default settings. Findings are of a default campaign.
ulpine's times include reducing what it finds. NNSmith first learns which operators the backend
has, which is not timed. Its alarms are not grouped, so each is judged again here, by ulpine.

Coverage is of the optimiser's blocks, at the default settings. NNSmith's models are loaded again
afterwards, by the worker that counts them for ulpine. That campaign has a tenth of the time.
"""

import json
import os
import pickle
import re
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import common

# NNSmith was written for PyTorch's older exporter, and for a function that onnx has dropped.
# Each model that it gives to the runtime goes through that one.
NNSMITH = """
import functools, pathlib, zlib, onnx, torch
torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
def serialize(model):
    data = model.SerializeToString()
    pathlib.Path(f"models/{zlib.crc32(data)}.onnx").write_bytes(data)
    return data
onnx._serialize = serialize
from nnsmith.cli.fuzz import main
main()
"""


def campaign(folder: Path, seconds: int, *flags: str) -> dict[str, Any]:
    command: common.Command = [common.ULPINE, "fuzz", "--time", str(seconds), "-j", "1", *flags]
    return json.loads(common.run([*command, "-o", folder, "--json"], accepted=(0, 1)))


def nnsmith_tests(folder: Path, seconds: int) -> int:
    settings = [f"fuzz.time={seconds}s", f"fuzz.root={folder}", "mgen.max_nodes=10"]
    settings += ["model.type=onnx", "backend.type=onnxruntime"]
    command = [sys.executable, "-c", NNSMITH, *settings]
    (folder.parent / "models").mkdir()
    done = subprocess.run(command, cwd=folder.parent, capture_output=True, text=True)
    total = re.search(r"Total (\d+) testcases generated", done.stdout + done.stderr)
    if total is None:
        sys.exit(f"error: NNSmith did not finish\n{done.stderr[-2000:]}")
    return int(total[1])


def blocks_reached(models: Iterable[Path]) -> int:
    """By docs/protocol.md. What a model reaches before it crashes the worker is lost."""
    home = common.ULPINE.parents[1]
    command = [home / "bin/ulpine-ort", home / "lib/ulpine/libonnxruntime.so"]
    reached: set[str] = set()
    waiting = [*models]
    while waiting:
        ours, theirs = socket.socketpair()
        with ours, ours.makefile("rw") as messages, tempfile.TemporaryFile() as replies:
            given = theirs.fileno(), replies.fileno()
            opened = ["bash", "-c", f'exec "$@" 90>&{given[1]} 3>&{given[0]} 5>&90', "worker"]
            worker = subprocess.Popen(
                [*opened, *command], pass_fds=given, stderr=subprocess.DEVNULL
            )
            theirs.close()
            while waiting:
                load = {"model": str(waiting.pop()), "options": {"coverage": ["on"]}}
                print(json.dumps({"request": "compile", **load}), file=messages, flush=True)
                if not messages.readline():
                    break
                print(json.dumps({"request": "dump_ir"}), file=messages, flush=True)
                [file] = json.loads(messages.readline())["files"]
                text = os.pread(replies.fileno(), file["size"], file["offset"]).decode()
                reached.update(x for line in text.splitlines() for x in line.split("\t")[2].split())
        worker.wait()
    return len(reached)


def judge_alarm(folder: Path) -> str:
    """The verdict; for a failure, with its operator and passes."""
    inputs = pickle.loads((folder / "oracle.pkl").read_bytes())["input"]
    flags = common.input_flags(inputs, folder)
    command: common.Command = [common.ULPINE, "bisect", folder / "model.onnx", *flags, "--json"]
    output = common.run(command, accepted=(0, 1, 2, 3))
    if not output:
        return "invalid model"
    report = json.loads(output)
    causes = [" ".join([each["op"], *each["passes"]]) for each in report["suspects"]]
    return " ".join([report["results"][0]["verdict"], *causes])


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("--seconds", type=common.count, default=600)
    parser.add_argument("--save", type=Path, metavar="DIR", help="keep the campaigns here")
    args = parser.parse_args()
    common.print_hardware()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.save or Path(scratch)).resolve()
        brief = max(args.seconds // 10, 1)
        speed = campaign(folder / "graphs", brief, "--tests", "graphs", "--fixed-config")
        hunt = campaign(folder / "default", args.seconds)
        parts = campaign(folder / "covered", brief, "--coverage", "--fixed-config")["coverage"]
        theirs = nnsmith_tests(folder / "nnsmith", args.seconds)
        their_blocks = blocks_reached(folder.glob("models/*.onnx"))
        alarms = Counter(judge_alarm(each.parent) for each in folder.glob("nnsmith/*/oracle.pkl"))

    def row(name: str, report: dict[str, Any]) -> list[object]:
        rate = report["tests"] / report["seconds"]
        share = report["backend_seconds"] / report["seconds"]
        ratio = rate / (theirs / args.seconds)
        return [
            name,
            report["tests"],
            f"{rate:.0f}",
            f"{ratio:.0f}",
            f"{share:.0%}",
            len(report["findings"]),
        ]

    common.print_table(
        ["", "tests", "a second", "× NNSmith", "in the backend", "findings or alarms"],
        [
            row("ulpine, graphs", speed),
            row("ulpine, default", hunt),
            ["NNSmith", theirs, f"{theirs / args.seconds:.1f}", 1, "", alarms.total()],
        ],
    )
    blocks, size = (sum(part[key] for part in parts) for key in ("reached", "size"))
    common.print_table(
        ["", f"blocks reached, of {size}", "× NNSmith"],
        [["ulpine", blocks, f"{blocks / their_blocks:.1f}"], ["NNSmith", their_blocks, 1]],
    )
    common.print_table(["outcome of ulpine's tests", "tests"], hunt["outcomes"].items())
    common.print_table(["NNSmith's alarm, as ulpine judges it", "alarms"], alarms.most_common())


if __name__ == "__main__":
    main()
