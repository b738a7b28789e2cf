"""Runs each bug of docs/bugs again, and says which of them a backend still has."""

import json
import re
import shlex
import tempfile
from pathlib import Path

import common

PAGES = Path(__file__).resolve().parent.parent / "docs" / "bugs"
BUG = re.compile(
    r"^## ([^\n]*)\n[^#]*?^Flags: `([^`]*)`\n+```\n(.*?)^```", re.MULTILINE | re.DOTALL
)


def main() -> None:
    parser = common.argument_parser(__doc__)
    backends = [page.stem for page in PAGES.glob("*.md") if BUG.search(page.read_text())]
    parser.add_argument("backend", choices=sorted(backends))
    parser.add_argument("--python", help="the interpreter of the version to try")
    args = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for title, flags, text in BUG.findall((PAGES / f"{args.backend}.md").read_text()):
            model = Path(scratch, "bug.py" if text.startswith("import") else "bug.onnxtxt")
            model.write_text(text)
            option, spec, *inputs = shlex.split(flags)
            if args.python:
                spec += f"{',' if ':' in spec else ':'}python={args.python}"
            command: common.Command = [
                common.ULPINE,
                "check",
                model,
                option,
                spec,
                *inputs,
                "--json",
            ]
            result = json.loads(common.run(command, accepted=(0, 1, 3)))["results"][0]
            rows.append([title, result["version"], result["verdict"]])
    common.print_table(["bug", "version", "verdict"], rows)


if __name__ == "__main__":
    main()
