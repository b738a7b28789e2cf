"""Failing models and backends for the tests of bisect and reduce."""

import json
import runpy
import shlex

import pytest
from support import BINARY, CASES, ROOT, check, write_model

bury = runpy.run_path(str(ROOT / "benchmarks/bury.py"))["bury"]

_ABOUT = {path.parent.name: json.loads(path.read_text()) for path in CASES.glob("*/case.json")}
CULPRITS = {
    name: [] if about["culprit"] == "kernel" else about["culprit"]
    for name, about in sorted(_ABOUT.items())
    if about["kind"] in ("wrong", "error")
}

# Shell lines that plant a fault in $model. Operators of equal length can be swapped in its bytes.
SIN_IS_COS = 'LC_ALL=C sed -i s/Sin/Cos/g "$model"'
CRASHES_ON_SIN = 'grep -q Sin "$model" && kill -SEGV $$'
HANGS_ON_SIN = 'grep -q Sin "$model" && exec sleep 600'


def buried(name, folder, size=80):
    """The case in a larger graph: that model's folder, and the names of the case's nodes."""
    if check(CASES / name).verdicts == ["ok"]:
        pytest.skip(f"{name} does not fail on this processor")
    model = bury(CASES / name, size, seed=len(name))
    return model.save(folder / "buried"), model.case_nodes


def planted_backend(folder, fault):
    """ulpine's reference as a backend, after the shell line `fault`. $calls counts its calls."""
    script = folder / "planted"
    script.write_text(
        "#!/bin/sh\n"
        f"log={shlex.quote(str(folder / 'calls'))}\n"
        'calls=$(flock "$log" sh -c \'echo >>"$0"; wc -l <"$0"\' "$log")\n'
        'model=$2/model.onnx\ncp "$1" "$model"\n'
        f"{fault}\n"
        f'exec {shlex.quote(str(BINARY))} run "$2" -j 1 -o "$3"\n'
    )
    script.chmod(0o755)
    return f"command:exe={script}"


def calls(folder):
    return (folder / "calls").read_text().count("\n")


def chain(folder, length, ops, shape="4,6"):
    """Nodes n0, n1 and so on, each Neg unless `ops` has another operator for its place."""
    nodes = [f"[n{i}] v{i + 1} = {ops.get(i, 'Neg')}(v{i})" for i in range(length)]
    graph = f"g (float[{shape}] v0) => (float[{shape}] v{length}) {{ {' '.join(nodes)} }}"
    return write_model(folder / "chain.onnxtxt", graph)


def two_faults(folder, pooled_weight):
    """A Pad that is folded into a MaxPool, times a weight; and after it an integer Div and Mul."""
    graph = f"""g (float[1,1,6,6] x, int32[4] a, int32[4] b) => (float[1,1,4,4] y)
      <int64[8] pads = {{0,0,1,1,0,0,1,1}}, int32 one = {{1}}, float w = {{{pooled_weight}}}> {{
        p = Pad(x, pads)
        [pool] m = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(p)
        weighted = Mul(m, w)
        r = Div(one, a)
        [product] q = Mul(r, b)
        f = Cast<to = 1>(q)
        y = Add(weighted, f)
    }}"""
    inputs = ["1x1x6x6xf32=-2", "4xi32=2 3 4 5", "4xi32=10 20 30 40"]
    flags = [word for value in inputs for word in ("--input", value)]
    return [write_model(folder / "two.onnxtxt", graph, opset=17), *flags]
