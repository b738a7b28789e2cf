"""The end of repro.py, after a backend's `run`."""

import ctypes
import faulthandler
import os
import resource
import sys
import threading
import time
import traceback
from typing import Any

import numpy as np

from script_case import FOLDER, TIMEOUT, expected_outputs, load_inputs
from script_ort import run
from tensors import as_numbers, describe_array, find_mismatch
from ulpine_repro.switches import KNOWN_ANSWER, MEMORY_LIMITED, PATTERNED, POISONED, SEQUENCES

MEMORY_LIMIT = 0  # bytes
# Errors that are each small enough, but share a pattern: output, kind, axis, index and limit.
PATTERN = (0, "gain", -1, 0, 0.0)


def check_memory() -> None:
    # getrusage would count the process that started this one.
    with open("/proc/self/status") as status:
        own = next(int(line.split()[1]) for line in status if line.startswith("VmHWM:"))
    if (own + resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) * 1024 > MEMORY_LIMIT:
        print(f"FAILED: it took more than {MEMORY_LIMIT} bytes of memory", flush=True)
        os._exit(1)


def watch_memory() -> None:
    while True:
        time.sleep(0.1)
        check_memory()


def is_right(name: str, got: Any, expected: Any, band: Any) -> bool:
    """`band` is a file of how far below and above `expected` each element may be."""
    if SEQUENCES:
        if not isinstance(expected, np.ndarray):
            if type(got) is not type(expected) or len(got or []) != len(expected or []):
                print(f"{name!a} is WRONG\nexpected {expected}\nactual {got}")
                return False
            items = enumerate(zip(got or [], expected or [], band or [], strict=True))
            return all([is_right(f"{name}[{i}]", *item) for i, item in items])
    if not isinstance(got, np.ndarray):
        print(f"{name!a} is WRONG: got {got!r}, but it should be {describe_array(expected)}")
        return False
    problem = find_mismatch(got, expected, *np.load(FOLDER / band))
    print(f"{name!a} is", f"WRONG: {problem}" if problem else "right")
    print(f"expected {describe_array(expected)}:\n{as_numbers(expected)}")
    print(f"actual {describe_array(got)}:\n{as_numbers(got)}")
    return not problem


def lacks_pattern(outputs: list[Any], answers: list[tuple[str, Any, Any]]) -> bool:
    place, kind, axis, index, limit = PATTERN
    name, expected, band = answers[place]
    sigma = np.load(FOLDER / band).sum(0) / 20  # the band is 10 sigmas to either side
    arrays = [as_numbers(x).astype(float) for x in (outputs[place], expected)] + [sigma]
    got, exact, sigma = (x if axis < 0 else x.take(index, axis) for x in arrays)
    tested = np.isfinite(got + exact + sigma) & (sigma > 0)
    error, exact, sigma = (got - exact)[tested], exact[tested], sigma[tested]
    if kind == "gain":
        found = error @ exact / (exact @ exact)
    else:
        found = error.mean() if kind == "mean" else np.sqrt(np.mean((error / sigma) ** 2))
    print(f"the {kind} of the errors of {name!a} is {found:.3g}; rounding explains {limit:.3g}")
    return bool(abs(found) <= limit)


def main() -> int:
    try:
        inputs = load_inputs()
        if KNOWN_ANSWER:
            expected = expected_outputs()
    except (OSError, ValueError) as error:
        print(f"cannot run here: {error}")
        return 125
    if POISONED:
        ctypes.CDLL(None).mallopt(-6, 165)  # M_PERTURB: fresh memory is no longer zero by luck
    faulthandler.enable()
    faulthandler.dump_traceback_later(TIMEOUT + 0.5, exit=True)  # after a child is stopped
    if MEMORY_LIMITED:
        threading.Thread(target=watch_memory, daemon=True).start()
    try:
        outputs = run(inputs)
    except ImportError as error:
        print(f"cannot run here: {error}")
        return 125
    except Exception:
        traceback.print_exc()
        print("FAILED: expected outputs, as the model is valid; the actual result is this error")
        return 1
    faulthandler.cancel_dump_traceback_later()
    if MEMORY_LIMITED:
        check_memory()
    if KNOWN_ANSWER:
        pairs = zip(outputs, expected, strict=True)
        if not all([is_right(name, got, value, band) for got, (name, value, band) in pairs]):
            print("FAILED")
            return 1
    if PATTERNED:
        if not lacks_pattern(outputs, expected):
            print("FAILED")
            return 1
    print("passed")
    return 0


if __name__ == "__main__":
    sys.exit(main())
