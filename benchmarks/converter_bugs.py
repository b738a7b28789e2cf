"""What `fuzz --through` finds in real converters, and whether ONNX Runtime confirms it.

A `wrong` is confirmed if unoptimised ONNX Runtime gives different outputs for the two small models.
A converter that raises an exception has declined the model, which is not counted as a bug.
"""

import json
import multiprocessing
import os
import resource
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import common
import numpy as np
import onnx
import onnxscript.optimizer
import onnxslim

NEWEST_OPSET = 24  # that this ONNX Runtime runs
DECLINED = 77
CPU_SECONDS_FOR_A_MODEL = 20
MODELS_IN_A_ROUND = 500


def upgraded(model: onnx.ModelProto) -> onnx.ModelProto:
    return onnx.version_converter.convert_version(model, NEWEST_OPSET)


CONVERTERS: dict[str, Callable[[onnx.ModelProto], onnx.ModelProto]] = {
    "onnxslim": onnxslim.slim,
    "onnxscript": onnxscript.optimizer.optimize,
    "version": upgraded,
}


def convert(name: str, source: str, target: str) -> None:
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_FOR_A_MODEL, CPU_SECONDS_FOR_A_MODEL))
    try:
        onnx.save(CONVERTERS[name](onnx.load(source)), target)
    except Exception:
        os._exit(DECLINED)


def serve(name: str, requests: Path, replies: Path) -> None:
    """Starting Python for each model would take ten times as long as converting it."""
    while True:
        child = multiprocessing.Process(target=convert, args=(name, *requests.read_text().split()))
        child.start()
        child.join()
        status = child.exitcode or 0
        replies.write_text(f"{status if status >= 0 else 128 - status}\n")


def hunt(name: str, out: Path, flags: list[str]) -> common.Result:
    """A campaign goes on only with the same command, so that names the pipes by a variable."""
    with tempfile.TemporaryDirectory() as scratch:
        pipes = [Path(scratch) / each for each in ("requests", "replies")]
        for pipe in pipes:
            os.mkfifo(pipe)
        server = multiprocessing.Process(target=serve, args=(name, *pipes))
        server.start()
        os.environ["PIPES"] = scratch
        through = 'echo {in} {out} >"$PIPES/requests"; read code <"$PIPES/replies"; exit $code'
        words = ["--through", through, "-j1", "--timeout", "3600", "--json", *flags]
        try:
            return json.loads(common.run([common.ULPINE, "fuzz", *words, "-o", out], (0, 1, 3)))
        finally:
            server.kill()
            server.join()


def confirmation(folder: Path) -> str:
    outputs = []
    for file in ("model.onnx", "after.onnx"):
        try:
            names = [value.name for value in onnx.load(folder / "model.onnx").graph.input]
            session = common.ort_session(folder / file, "none")
            feeds = {
                value.name: np.load(folder / f"input_{names.index(value.name)}.npy")
                for value in session.get_inputs()
            }
            outputs.append(session.run(None, feeds))
        except Exception:
            return f"it cannot run {file}"
    same = all(
        np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=1e-5, atol=1e-7, equal_nan=True)
        for a, b in zip(*outputs, strict=True)
    )
    return "the same" if same else "they differ"


def rows(names: list[str], seconds: int, out: Path, flags: list[str]) -> Iterator[list[object]]:
    for name in names:
        before, tests = common.cpu_seconds(), 0
        while common.cpu_seconds() - before < seconds:
            document = hunt(name, out / name, ["--count", str(tests + MODELS_IN_A_ROUND), *flags])
            tests = document["tests"]
        spent = f"{common.cpu_seconds() - before:.0f} CPU-s"
        yield [name, spent, "", document["tests"], document["outcomes"], ""]
        for found in document["findings"]:
            seen = confirmation(out / name / found["path"]) if found["verdict"] == "wrong" else ""
            yield ["", found["id"], found["verdict"], found["tests"], found["summary"][:100], seen]


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(CONVERTERS))
    parser.add_argument(
        "--time", type=common.count, default=600, metavar="SECONDS", help="of CPU, for each"
    )
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="DIR")
    args, flags = parser.parse_known_args()
    multiprocessing.set_start_method("fork")
    common.print_hardware()
    header = ["converter", "id", "verdict", "tests", "symptom", "on ONNX Runtime"]
    common.print_table(header, rows(args.names, args.time, args.out, flags))


if __name__ == "__main__":
    main()
