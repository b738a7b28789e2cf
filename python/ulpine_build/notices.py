"""notices.py TOOLCHAIN LIBRARY...: prints the licences of all that an installation bundles."""

import json
import sys
from pathlib import Path
from typing import Any

# Linked statically, or all in headers.
COMPILED_IN = {"openblas", "cli11", "nlohmann_json", "tomlplusplus"}

HEADING = """\
ulpine comes with these packages of conda-forge's, unchanged. Each one's recipe, in
github.com/conda-forge, names its source. The libraries in lib/ulpine may be replaced.
"""


def licence_files(package: dict[str, Any]) -> list[Path]:
    return sorted(Path(package["extracted_package_dir"], "info/licenses").rglob("*"))


def gpl_3(toolchain: Path) -> bytes:
    """The LGPL and GCC's exception only add terms to it, and their packages leave it out."""
    (record,) = toolchain.glob("conda-meta/ccache-*.json")
    files = licence_files(json.loads(record.read_bytes()))
    (text,) = (path.read_bytes() for path in files if path.name.startswith("GPL-3"))
    return b"\n==== The GNU GPL, version 3, which some of the licences above build on\n\n" + text


def main() -> None:
    toolchain = Path(sys.argv[1]).resolve()
    unclaimed = {str(Path(path).relative_to(toolchain)) for path in sys.argv[2:]}
    sections = []
    for record in sorted(toolchain.glob("conda-meta/*.json")):
        package = json.loads(record.read_bytes())
        files = unclaimed.intersection(package["files"])
        if not files and package["name"] not in COMPILED_IN:
            continue
        unclaimed -= files
        title = "{name} {version} ({build}): {license}".format_map(package)
        installed = [toolchain / file for file in package["files"] if "share/licenses/" in file]
        paths = [*licence_files(package), *sorted(installed)]
        texts = [path.read_bytes() for path in paths if path.is_file()]
        if not texts and package["license"] != "blessing":  # SQLite is in the public domain
            print(f"warning: no licence text for {package['name']}", file=sys.stderr)
        names = " ".join(sorted(Path(file).name for file in files)) or "compiled in"
        sections.append((title, b"\n".join([f"\n==== {title}\n{names}\n".encode(), *texts])))
    if unclaimed:
        sys.exit(f"no package owns {', '.join(sorted(unclaimed))}")
    contents = "".join(f"\n{title}" for title, _ in sections) + "\n"
    sys.stdout.buffer.write((HEADING + contents).encode() + b"".join(text for _, text in sections))
    sys.stdout.buffer.write(gpl_3(toolchain))


if __name__ == "__main__":
    main()
