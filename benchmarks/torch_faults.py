"""Faults that are live in torch.compile: bisect and reduce, beside PyTorch's own two tools.

CompilerBisector is given a test of all that ulpine sees, to 1e-3. The minifier uses its own test,
after AOTAutograd and then after Dynamo, in one process. Times are CPU-seconds.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import common

ROOT = Path(__file__).resolve().parents[1]
HEAD = "import torch\nimport torch.nn.functional as F\n"
PROGRAMS = {
    "pool": (ROOT / "examples/pool-gradient.py").read_text(),
    "overlap": """
def f(whole, tail):
    whole.mul_(2)
    return tail[1]
def inputs():
    whole = torch.arange(15.0).reshape(5, 3).clone()
    return whole, whole[2:]
""",
    "stale": """
def f(h, step):
    return F.rms_norm(h * step, (6,), eps=step + 0.01)
def inputs():
    h = torch.linspace(-1, 1, 12).reshape(2, 6)
    return [(h, 0.25), (h, 0.5), (h, 2.0), (h, 4.0)]
""",
    "tail": """
def f(image):
    act = F.gelu(image)
    right = F.pad(act.permute(3, 2, 1, 0), (0, 0, 0, 22), value=0.25)
    return F.pad(act, (0, 0, 0, 0, 0, 22), value=0.25) @ right
def inputs():
    torch.manual_seed(1)
    return (torch.randn(1, 8, 30, 30).to(memory_format=torch.channels_last),)
""",
}


def as_peer(tool: str) -> None:
    """In a process of its own, in the program's folder."""
    sys.path.insert(0, str(ROOT / "python"))
    import numpy as np
    import torch
    from torch._inductor.compiler_bisector import CompilerBisector
    from ulpine._aten.program import Observation, load
    from ulpine._aten.trace import Trace

    job = {"file": "program.py", "folder": ".", "seed": 0}
    eager = Trace(load(job)).graph.outputs

    def passes() -> bool:
        torch.compiler.reset()
        program = load(job)
        got = Observation(program, [*eager]).of(torch.compile(program.f))
        return all(
            got[name].bits.shape == array.bits.shape
            and np.allclose(got[name].bits, array.bits, rtol=1e-3, atol=1e-3)
            for name, array in eager.items()
        )

    found: Any = CompilerBisector.do_bisect(passes) if tool == "bisector" else passes()
    if tool == "bisector":
        parts = [found.backend, found.subsystem, found.debug_info] if found else ["no fault"]
        print("found:", ", ".join(" ".join(part.split())[:60] for part in parts if part))


def python(folder: Path, *words: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    variables["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    variables["TORCHINDUCTOR_CACHE_DIR"] = tempfile.mkdtemp(dir=folder)
    command = [sys.executable, *words]
    return subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )


def bisector(folder: Path) -> str:
    done = python(folder, __file__, "--peer=bisector")
    found = re.search(r"found: (.*)", done.stdout)
    return found[1] if found else f"ends with status {done.returncode}"


def minifier(folder: Path) -> str:
    for stage in ("aot", "dynamo"):
        level = {"TORCHDYNAMO_REPRO_AFTER": stage, "TORCHDYNAMO_REPRO_LEVEL": "4"}
        done = python(folder, __file__, "--peer=minifier", **level)
        for launcher in folder.rglob("minifier_launcher.py"):
            python(folder, launcher, "minify", *["--no-isolate"] * (stage == "aot"))
            if not (script := folder / "repro.py").exists():
                return f"sees it after {stage}, and writes no script"
            fails = "fails" if python(folder, script).returncode else "passes"
            return f"after {stage}: {len(script.read_text().splitlines())} lines, which {fails}"
        if done.returncode:
            return f"ends with status {done.returncode}"
    return "sees no fault"


def ulpine(verb: str, folder: Path) -> str:
    flags: list[Any] = ["-o", folder / "bug"] * (verb == "reduce") + ["--json", "--timeout=9000"]
    document = json.loads(common.run([common.ULPINE, verb, folder / "program.py", *flags], (1,)))
    if verb == "bisect":
        suspect = document["suspects"][0]
        return ", ".join([suspect["op"], *suspect["passes"]])
    lines = len((folder / "bug/repro.py").read_text().splitlines())
    fails = "same() is False" in (folder / "bug/report.md").read_text().rpartition("fails with")[2]
    statements = f"{document['nodes']} of {document['original_nodes']} statements"
    return f"{statements}, {lines} lines, which {'fails' if fails else 'passes'}"


def row(name: str, tools: list[Callable[[Path], str]]) -> list[str]:
    cells = [name]
    for tool in tools:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "program.py").write_text(HEAD + PROGRAMS[name])
            start = common.cpu_seconds()
            cells.append(f"{tool(Path(folder))}; {common.cpu_seconds() - start:.0f} s")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PROGRAMS), help=", ".join(PROGRAMS))
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    args: Any = parser.parse_args()
    if args.peer:
        return as_peer(args.peer)
    tools: list[Any] = [partial(ulpine, "bisect"), bisector, partial(ulpine, "reduce"), minifier]
    header = ["fault", "`bisect`", "`CompilerBisector`", "`reduce`", "minifier"]
    common.print_table(header, (row(name, tools) for name in args.names))


if __name__ == "__main__":
    main()
