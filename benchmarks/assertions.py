"""What assert_correct costs after its first call, beside the kernel that it judges.

Medians. CPU time counts the server too, and a kernel's is that of PyTorch's own.
"""

import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import common
import psutil
import torch
import torch.nn.functional as F

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))

from ulpine.testing import assert_correct  # noqa: E402


def rms_norm(x: Any, weight: Any) -> Any:
    return F.rms_norm(x, weight.shape, weight, 1e-5)


def layer_norm(x: Any, weight: Any) -> Any:
    return F.layer_norm(x, weight.shape, weight)


NORM, ATTENTION = [(64, 4096), (4096,)], [(1, 8, 2048, 128)] * 3
WORK: dict[str, tuple[Any, Any, int]] = {
    "RMSNorm, 64×4096": (rms_norm, NORM, 21),
    "LayerNorm, 64×4096": (layer_norm, NORM, 21),
    "attention, 8×2048×128": (F.scaled_dot_product_attention, ATTENTION, 3),
    "the same, causal": (partial(F.scaled_dot_product_attention, is_causal=True), ATTENTION, 3),
}


def costs(work: Callable[[], object], repeats: int) -> tuple[float, float]:
    """On the clock, and in CPU time."""
    work()
    (server,) = psutil.Process().children()
    servers_clock = ~server.pid << 3 | 2  # as clock_getcpuclockid() gives it
    clocks = [time.CLOCK_MONOTONIC, time.CLOCK_PROCESS_CPUTIME_ID, servers_clock]
    spent = []
    for _ in range(repeats):
        start = [*map(time.clock_gettime, clocks)]
        work()
        spent.append([time.clock_gettime(c) - then for c, then in zip(clocks, start, strict=True)])
    return statistics.median(x[0] for x in spent), statistics.median(x[1] + x[2] for x in spent)


def mebibytes(process: psutil.Process, key: str) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(rf"{key}:\s*(\d+)", status)[0]) >> 10


def row(title: str, dtype: Any) -> list[str]:
    f, shapes, repeats = WORK[title]
    torch.manual_seed(0)
    args = tuple(torch.randn(shape).to(dtype) for shape in shapes)
    got = f(*args)
    assert_correct(torch.neg, args[-1][:1], -args[-1][:1])
    processes = [psutil.Process(), *psutil.Process().children()]
    before = mebibytes(processes[0], "VmRSS")
    for process in processes:
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # resets the peak
    wall, cpu = costs(lambda: assert_correct(f, args, got), repeats)
    memory = sum(mebibytes(process, "VmHWM") for process in processes) - before
    kernel = costs(lambda: f(*args), repeats)[1]
    times = map(common.milliseconds, (wall, cpu, kernel))
    return [title, str(dtype)[6:], *times, f"{cpu / kernel:.1f}", f"{memory} MiB"]


def main() -> None:
    header = ["", "type", "time", "CPU time", "the kernel's", "ratio", "added memory"]
    types = (torch.float32, torch.bfloat16)
    common.print_hardware()
    common.print_table(header, (row(title, dtype) for title in WORK for dtype in types))


if __name__ == "__main__":
    main()
