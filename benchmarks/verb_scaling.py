"""Each verb at a usual size, and at ten times that: processor time on one core, with workers.

Growth is linear if the ratio is about 10, and less where starting up counts. The model is a deep
residual network with a fault of ONNX Runtime in its middle.
"""

import contextlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import common
import numpy as np
import onnx

WIDTH = 8
LAYER = "m{1} = MatMul(v{0}, w{1}) t{1} = Tanh(m{1}) s{1} = Mul(t{1}, gain) v{1} = Add(v{0}, s{1})"
FAULT = "p = Pad(v{0}, border) v{1} = MaxPool <kernel_shape = [2, 2]> (p)"
FUZZ = "fuzz --ops Abs,Neg,Tanh"  # which finds nothing, as reductions would hide the growth
KERNEL = "void f{}(_Float16* x, float* y) {{ for (int i = 0; i < 9; ++i) *x += y[i]; }}\n"


def network(nodes: int, faulty: bool = False, seed: int = 0) -> str:
    count = nodes // 4
    steps = [FAULT if faulty and i == count // 2 else LAYER for i in range(count)]
    body = "\n".join(step.format(i, i + 1) for i, step in enumerate(steps))
    ports = f"(float[1,1,{WIDTH},{WIDTH}] v0) => (float[1,1,{WIDTH},{WIDTH}] v{count})"
    constants = "<float gain = {0.01}, int64[8] border = {0, 0, 1, 1, 0, 0, 0, 0}>"
    head = '<ir_version: 10, opset_import: ["" : 20]>'
    model = onnx.parser.parse_model(f"{head} g {ports} {constants} {{ {body} }}")
    weights = np.random.default_rng(seed).standard_normal((count, WIDTH, WIDTH), np.float32)
    for i, weight in enumerate(weights):
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, f"w{i + 1}"))
    onnx.save(model, name := f"network-{nodes}-{faulty}-{seed}.onnx")
    return name


def written(name: str, text: str) -> str:
    Path(name).write_text(text)
    return name


def program(library: str, lines: int) -> str:
    text = f"import {library} as lib\n\ndef f(x):\n" + "    x = x * 0.5 + lib.sin(x)\n" * lines
    text += "    return x\n\ninputs = lambda: (lib.ones(64),)\n"
    return written(f"program{lines}.py", text)


def kernels(count: int) -> str:
    return written(f"kernels{count}.c", "".join(map(KERNEL.format, range(count))))


def folder_of(count: int) -> str:
    (folder := Path(f"models{count}")).mkdir(exist_ok=True)
    for seed in range(count):
        Path(network(8, seed=seed)).rename(folder / f"{seed}.onnx")
    return str(folder)


def campaign(count: int, seed: int = 0) -> str:
    folder = f"tests{count}-{seed}"
    common.run([common.ULPINE, *f"{FUZZ} --count {count} --seed {seed} -o {folder}".split()])
    return folder


# With what it counts, its usual size, and its exit status.
VERBS: list[tuple[str, int, int, Callable[[int], str]]] = [
    ("nodes", 500, 0, lambda n: f"check {network(n)}"),
    ("nodes", 500, 0, lambda n: f"check --inside always {network(n)}"),
    ("nodes", 500, 0, lambda n: f"check --html page{n}.html {network(n)}"),
    ("samples", 20, 0, lambda n: f"check --samples {n} {network(40)}"),
    ("models", 100, 0, lambda n: f"check {folder_of(n)}"),
    ("lines", 50, 0, lambda n: f"check -b torch {program('torch', n)}"),
    ("lines", 50, 0, lambda n: f"check -b xla {program('jax.numpy', n)}"),
    ("lines", 50, 0, lambda n: f"check -b paddle {program('paddle', n)}"),
    ("nodes", 500, 0, lambda n: f"run -o run{n} {network(n)}"),
    ("nodes", 500, 0, lambda n: f"compare {network(n)} {network(n)}"),
    ("nodes", 500, 1, lambda n: f"compare {network(n)} {network(n, seed=1)}"),
    ("nodes", 500, 1, lambda n: f"bisect {network(n, True)}"),
    ("nodes", 500, 1, lambda n: f"reduce -o bug{n} {network(n, True)}"),
    ("nodes", 500, 0, lambda n: f"mutate --count 20 -o mutants{n} {network(n)}"),
    ("mutations", 100, 0, lambda n: f"mutate --count {n} -o chain{n} {network(40)}"),
    ("nodes", 500, 0, lambda n: f"pack -o pack{n} {network(n)}"),
    ("nodes", 500, 0, lambda n: f"bench --verify --benchmark-min-time 0.01 {network(n)}"),
    ("nodes", 200, 0, lambda n: f"precision --keep-f32 --max-error 0.1% {network(n)}"),
    ("evaluations", 20_000, 0, lambda n: f"precision softmax --evaluations {n}"),
    ("tests", 300, 0, lambda n: f"{FUZZ} --count {n} -o hunt{n}"),
    ("tests", 300, 0, lambda n: f"replay --all-tests {campaign(n)}"),
    ("tests", 300, 0, lambda n: f"merge -o merged{n} {campaign(n)} {campaign(n, 1)}"),
    ("tests", 300, 0, lambda n: f"report {campaign(n)}"),
    ("steps", 10, 0, lambda n: f"drift selu --steps {n}"),
    ("functions", 200, 0, lambda n: f"scan {kernels(n)}"),
]


def processor_seconds(words: str, status: int) -> float:
    before = common.cpu_seconds()
    common.run([common.ULPINE, *words.split()], accepted=(status,))
    return common.cpu_seconds() - before


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("verbs", nargs="*", metavar="VERB")
    args = parser.parse_args()
    common.print_hardware()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    common.print_table(["command", "size", "CPU-s", "at ten times", "ratio"], [])
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for unit, size, status, command in VERBS:
            usual = command(size)
            if args.verbs and usual.split()[0] not in args.verbs:
                continue
            small = processor_seconds(usual, status)
            large = processor_seconds(command(10 * size), status)
            figures = (f"{figure:.2f}" for figure in (small, large, large / small))
            common.print_row([f"`{usual}`", f"{size:,} {unit}", *figures])


if __name__ == "__main__":
    main()
