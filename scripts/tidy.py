"""Runs clang-tidy on the units that are or include the given files, remembering which passed.

A pass is keyed by the text of the source and of the project headers that it includes, its flags,
the configuration and the tool, but not by where the checkout is. Run it from the checkout's root.
"""

import argparse
import functools
import hashlib
import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path.cwd()
BUILD = ROOT / "build"
INCLUDE = re.compile(rb'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)


@dataclass
class Unit:
    source: Path
    command: str
    files: set[Path]
    build: Path
    tool: list[str]


@functools.cache
def contents(path: Path) -> bytes:
    return path.read_bytes()


def with_headers(source: Path, folders: list[Path]) -> set[Path]:
    found, pending = {source}, [source]
    while pending:
        file = pending.pop()
        for name in INCLUDE.findall(contents(file)):
            for folder in (file.parent, *folders):
                header = folder / name.decode()
                if header.is_file() and (header := header.resolve()) not in found:
                    found.add(header)
                    pending.append(header)
    return found


def read_units(build: Path, tool: list[str]) -> list[Unit]:
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        # CMake writes the unit that includes all of a folder's sources into a folder "Unity".
        if source.parent.name == "Unity" or not source.is_relative_to(BUILD):
            words = shlex.split(entry["command"])
            folders = [Path(word[2:]).resolve() for word in words if word.startswith("-I")]
            ours = [folder for folder in folders if folder.is_relative_to(ROOT)]
            units.append(Unit(source, entry["command"], with_headers(source, ours), build, tool))
    return units


def key_of(unit: Unit) -> str:
    configs = {
        folder / ".clang-tidy"
        for folder in unit.source.parents
        if folder.is_relative_to(ROOT) and (folder / ".clang-tidy").exists()
    }
    digest = hashlib.sha256(f"{unit.tool}\0{unit.command}".replace(str(ROOT), ".").encode())
    for file in sorted(unit.files | configs):
        digest.update(str(file).replace(str(ROOT), ".").encode())
        digest.update(hashlib.sha256(contents(file)).digest())
    return digest.hexdigest()


def passes(unit: Unit, stamp: Path) -> bool:
    command = [*unit.tool, "--quiet", "-p", str(unit.build), str(unit.source)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout + done.stderr, end="", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clang-tidy", required=True)
    parser.add_argument(
        "--build", nargs=2, action="append", required=True, metavar=("FOLDER", "TOOLCHAIN")
    )
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)

    wanted = {file.resolve() for file in args.files}
    units = []
    for folder, toolchain in args.build:
        # The toolchain's compiler looks there unasked, so the compile commands do not say it.
        tool = [args.clang_tidy, f"--extra-arg=-isystem{toolchain}/include"]
        units += [unit for unit in read_units(ROOT / folder, tool) if unit.files & wanted]
    unbuilt = wanted.difference(*(unit.files for unit in units))
    for file in sorted(unbuilt):
        print(f"{file.relative_to(ROOT)}: no target of the build uses this file")

    stamps = [(unit, args.cache / key_of(unit)) for unit in units]
    due = [(unit, stamp) for unit, stamp in stamps if not stamp.exists()]
    print(f"{len(due)} of {len(units)} units have not passed as they now stand", flush=True)
    with ThreadPoolExecutor(max_workers=2) as pool:
        passed = list(pool.map(lambda job: passes(*job), due))
    return 0 if all(passed) and not unbuilt else 1


if __name__ == "__main__":
    sys.exit(main())
