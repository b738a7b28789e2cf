"""Checks a campaign's findings without ulpine's reference, and lists those that need a reading.

A finding is confirmed if ONNX's checker accepts its model, a second answer lies in repro.py's band,
and repro.py fails under --python, which must have the backend. The second answer is that of ONNX's
Python reference, with the operators of spec_operators.py. As the band is ulpine's, a wrong result
is called slight if it is within 100 units in the last place of the largest value in the case.
"""

import argparse
import json
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import common
import ml_dtypes
import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from spec_operators import OPERATORS

REPRO_CANNOT_RUN = 125
SLIGHT_ULPS = 100


def load(path: Path, port: onnx.ValueInfoProto) -> np.ndarray:
    """Types that .npy cannot name are raw bits."""
    return np.load(path).view(onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type))


def is_float(array: np.ndarray) -> bool:
    return "float" in array.dtype.name


def agrees(theirs: np.ndarray, ours: np.ndarray, band: Path) -> bool:
    if theirs.shape != ours.shape:
        return False
    exact = np.float64 if is_float(ours) else object
    error = np.array(theirs.astype(exact) - ours.astype(exact), np.float64)
    below, above = np.load(band)
    same = (theirs == ours) | (theirs != theirs) & (ours != ours) | np.isposinf(above)
    return bool(np.all(same | (-below <= error) & (error <= above)))


def is_slight(folder: Path, values: list[np.ndarray], outputs: list[np.ndarray]) -> bool:
    """For integers, an error of 1 is slight if floats lead to it."""
    floats = [value for value in (*values, *outputs) if is_float(value) and value.size]
    floats = [value for value in floats if value.itemsize > 1]
    if not floats:
        return False
    report = common.run([common.ULPINE, "check", folder, "--json", "--trust"], accepted=(0, 1, 3))
    result = json.loads(report)["results"][0]
    if result["verdict"] != "wrong":
        return False
    unit = max(float(ml_dtypes.finfo(value.dtype).eps) for value in floats)
    largest = max(float(np.abs(value.astype(np.float64)).max()) for value in floats)
    return all(
        not judged.get("problem")
        and float(judged["max_abs_error"])
        <= (SLIGHT_ULPS * unit * largest if is_float(ours) else 1)
        for judged, ours in zip(result["outputs"], outputs, strict=True)
        if judged["verdict"] == "wrong"
    )


def examine(folder: Path, python: str) -> str:
    model = onnx.load(folder / "model.onnx")
    try:
        onnx.checker.check_model(model, full_check=True)
    except Exception as error:
        return f"invalid: {error}"
    try:
        inputs, ports = model.graph.input, model.graph.output
        feed = {port.name: load(folder / f"input_{i}.npy", port) for i, port in enumerate(inputs)}
        outputs = [load(folder / f"output_{i}.npy", port) for i, port in enumerate(ports)]
        answers = ReferenceEvaluator(model, new_ops=OPERATORS).run(None, feed)
        for index, (answer, ours) in enumerate(zip(answers, outputs, strict=True)):
            if not agrees(np.asarray(answer), ours, folder / f"band_{index}.npy"):
                return f"references differ: {np.ravel(answer)[:4]} against {ours.ravel()[:4]}"
    except Exception as error:
        return f"no second answer: {error!r}"
    status = subprocess.run([python, folder / "repro.py"], capture_output=True).returncode
    if status in (0, REPRO_CANNOT_RUN):
        return f"not repeated: status {status}"
    weights = [onnx.numpy_helper.to_array(weight) for weight in model.graph.initializer]
    return "slight" if is_slight(folder, [*feed.values(), *weights], outputs) else "confirmed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaign", type=Path)
    parser.add_argument("ids", nargs="*", help="only these findings")
    parser.add_argument("--python", default=sys.executable)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    counts: Counter[str] = Counter()
    for folder in sorted((args.campaign / "findings").iterdir()):
        if args.ids and folder.name not in args.ids:
            continue
        outcome = examine(folder, args.python)
        counts[outcome.split(":")[0]] += 1
        if outcome != "confirmed":
            print(folder.name, " ".join(outcome.split())[:160], flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
