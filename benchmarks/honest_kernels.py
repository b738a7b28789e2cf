"""Whether `check --got` passes every correct way to compute an operator, and no scaled one.

Each method of honest_methods.py runs in float32, float16 and bfloat16, with sums in float32. In 16
bits its result is also judged after a scale of 0.2% or 1%. The exit status is 1 for a false alarm.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import common
import numpy as np
import torch
from honest_methods import METHODS

# By ONNX's name: the type, and the scale that should show.
TYPES = {
    "float": (torch.float32, None),
    "float16": (torch.float16, 1.002),
    "bfloat16": (torch.bfloat16, 1.01),
}
ROWS = (64, 512)
HEADS = (1, 4, 128, 32)
# The mean, the deviation and the shape of each operand.
OPERANDS: dict[str, list[tuple[float, float, tuple[int, ...]]]] = {
    "ReduceSum": [(0.5, 1, (64, 4096))],
    "ReduceMean": [(0, 1, (64, 1024))],
    "MatMul": [(0.2, 1, ROWS), (0, 0.05, (512, 96))],
    "Softmax": [(0, 2, ROWS)],
    "LayerNormalization": [(0.5, 1, ROWS), (1, 0.2, (512,))],
    "RMSNormalization": [(0.5, 1, ROWS), (1, 0.2, (512,))],
    "Attention": [(0, 1, HEADS)] * 3,
    "Conv": [(0.5, 1, (1, 16, 26, 26)), (0, 0.1, (16, 16, 3, 3))],
    "Gelu": [(0, 2, ROWS)],
    "Sigmoid": [(0, 3, ROWS)],
}


def model_text(op: str, type_name: str, operands: list[torch.Tensor], y: torch.Tensor) -> str:
    names = [f"x{i}" for i in range(len(operands))]
    ports = [f"{type_name}{list(x.shape)} {name}" for name, x in zip(names, operands, strict=True)]
    call = "<keepdims = 0>(x0, axes)" if op.startswith("Reduce") else f"({', '.join(names)})"
    return (
        '<ir_version: 11, opset_import: ["" : 23]>\n'
        f"g ({', '.join(ports)}) => ({type_name}{list(y.shape)} y) <int64[1] axes = {{-1}}>"
        f"{{ y = {op}{call} }}"
    )


def judge(op: str, type_name: str, seed: int, folder: Path) -> Counter[str]:
    dtype, scale = TYPES[type_name]

    def narrow(x: torch.Tensor) -> torch.Tensor:
        return x.to(dtype).float()

    def saved(name: str, x: torch.Tensor) -> str:
        np.save(folder / name, (x.half() if dtype == torch.float16 else narrow(x)).numpy())
        return str(folder / name)

    torch.manual_seed(seed)
    operands = [narrow(torch.normal(*each[:2], each[2])) for each in OPERANDS[op]]
    inputs = common.repeated("--input", (saved(f"x{i}.npy", x) for i, x in enumerate(operands)))
    model = folder / "model.onnxtxt"
    counts: Counter[str] = Counter()
    for name, method in METHODS[op].items():
        y = method(narrow, *operands)
        model.write_text(model_text(op, type_name, operands, y))
        (result,) = common.check(model, *inputs, "--got", saved("y.npy", y))
        counts.update([result["verdict"]] + ["noted"] * bool(result["notes"]))
        if result["verdict"] != "ok":
            print(f"{result['verdict']}: {op}, {name}, {type_name}, seed {seed}", file=sys.stderr)
        if scale:
            (result,) = common.check(model, *inputs, "--got", saved("y.npy", y * scale))
            counts[f"caught {type_name}"] += result["verdict"] == "wrong"
    return counts


def main() -> int:
    parser = common.argument_parser(__doc__)
    parser.add_argument("ops", nargs="*", metavar="OPERATOR", default=list(METHODS))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    common.print_hardware()
    header = ["operator", "methods", "ok", "with a note", "0.2% in float16", "1% in bfloat16"]
    common.print_table(header, [])
    alarms = 0
    for op in args.ops:
        with tempfile.TemporaryDirectory() as scratch:
            counts = sum((judge(op, name, args.seed, Path(scratch)) for name in TYPES), Counter())
        methods = len(METHODS[op])
        alarms += len(TYPES) * methods - counts["ok"]
        caught = [f"{counts[f'caught {name}']}/{methods}" for name in ("float16", "bfloat16")]
        ok = f"{counts['ok']}/{len(TYPES) * methods}"
        common.print_row([op, methods, ok, counts["noted"], *caught])
    return 1 if alarms else 0


if __name__ == "__main__":
    sys.exit(main())
