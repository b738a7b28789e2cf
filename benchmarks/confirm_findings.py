"""Checks a campaign's findings without ulpine's reference, and lists those that need a reading.

A finding is confirmed if ONNX's checker accepts its model, ONNX's Python reference gives an answer
that repro.py's band accepts, and repro.py fails under --python, which must have the backend.
"""

import argparse
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

REPRO_CANNOT_RUN = 125


def load(path: Path, port: onnx.ValueInfoProto) -> np.ndarray:
    """Types that .npy cannot name are raw bits."""
    return np.load(path).view(onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type))


def agrees(theirs: np.ndarray, ours: np.ndarray, band: Path) -> bool:
    if theirs.shape != ours.shape:
        return False
    exact = object if ours.dtype.kind in "iub" else np.float64
    error = np.array(theirs.astype(exact) - ours.astype(exact), np.float64)
    below, above = np.load(band)
    same = (theirs == ours) | (theirs != theirs) & (ours != ours) | np.isposinf(above)
    return bool(np.all(same | (-below <= error) & (error <= above)))


def examine(folder: Path, python: str) -> str:
    model = onnx.load(folder / "model.onnx")
    try:
        onnx.checker.check_model(model, full_check=True)
    except Exception as error:
        return f"invalid: {error}"
    try:
        feed = {
            port.name: load(folder / f"input_{index}.npy", port)
            for index, port in enumerate(model.graph.input)
        }
        answers = ReferenceEvaluator(model).run(None, feed)
        for index, (answer, port) in enumerate(zip(answers, model.graph.output, strict=True)):
            ours = load(folder / f"output_{index}.npy", port)
            if not agrees(np.asarray(answer), ours, folder / f"band_{index}.npy"):
                return f"references differ: {np.ravel(answer)[:4]} against {ours.ravel()[:4]}"
    except Exception as error:
        return f"no second answer: {error!r}"
    status = subprocess.run([python, folder / "repro.py"], capture_output=True).returncode
    return f"not repeated: status {status}" if status in (0, REPRO_CANNOT_RUN) else "confirmed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaign", type=Path)
    parser.add_argument("--python", default=sys.executable)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    counts: Counter[str] = Counter()
    for folder in sorted((args.campaign / "findings").iterdir()):
        outcome = examine(folder, args.python)
        counts[outcome.split(":")[0]] += 1
        if outcome != "confirmed":
            print(folder.name, " ".join(outcome.split())[:160], flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
