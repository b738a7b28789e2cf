"""Holds the macros that `scan` defines to those that `nvcc --dryrun` shows. It needs no GPU."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from common import ULPINE, print_table, run

FLAGS = [
    "-arch=sm_80",
    "-arch=compute_80 -code=sm_90 -G",
    "-gencode arch=compute_80,code=sm_90 -gencode arch=compute_75,code=sm_75 -DA=1 -DB=16",
    "-arch=sm_90a --expt-relaxed-constexpr --expt-extended-lambda -dc",
    "-arch=sm_100f --default-stream per-thread -ewp",
    "-arch=sm_103a -rdc=true --extended-lambda",
    "-arch=sm_110",
]


def macros_of_nvcc(flags: list[str], source: Path) -> dict[str, str]:
    """For the newest architecture."""
    said = subprocess.run(
        ["nvcc", "--dryrun", "-c", source, *flags], capture_output=True, text=True
    )
    steps = [
        line for line in said.stderr.splitlines() if " -E " in line and "__CUDA_ARCH__" in line
    ]
    found = [dict(re.findall(r'-D ?"?(\w+)=?([^\s"]*)', step)) for step in steps]
    return max(found, key=lambda macros: int(macros["__CUDA_ARCH__"]))


def differing(
    flags: list[str], macros: dict[str, str], names: list[str], source: Path
) -> list[str]:
    """Each macro that differs turns on a cast, whose line names it."""
    lines = [
        "#define TEXT_OF(...) #__VA_ARGS__",
        "#define TEXT(...) TEXT_OF(__VA_ARGS__)",
        "__global__ void k(double* x, float* y) {",
    ]
    for name in names:
        # An undefined macro stands for itself, and one without a value has any.
        test = f'__builtin_strcmp(TEXT({name}), "{macros.get(name) or name}") != 0'
        wrong = f"!({test})" if macros.get(name) == "" else test
        lines.append(f"if constexpr ({wrong}) *y++ = *x;  // {name}")
    source.write_text("\n".join([*lines, "}"]))
    report = json.loads(run([ULPINE, "scan", source, "--json", "--", *flags]))
    return [site["source"].rpartition(" ")[2] for site in report["sites"]]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "k.cu")
        source.touch()
        wanted = {flags: macros_of_nvcc(flags.split(), source) for flags in FLAGS}
        names = sorted({name for macros in wanted.values() for name in macros})
        rows = (
            [flags, len(macros), ", ".join(differing(flags.split(), macros, names, source))]
            for flags, macros in wanted.items()
        )
        print_table(["flags", "nvcc's macros", "differ in scan"], rows)


if __name__ == "__main__":
    main()
