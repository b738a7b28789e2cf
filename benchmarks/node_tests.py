"""Checks backends over ONNX's node tests, and prints counts by verdict.

Each test's own inputs are used, and ulpine's reference judges. A test that ulpine itself cannot
take, such as one of strings, counts as unsupported.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import onnx

ULPINE = os.environ.get("ULPINE") or str(Path(__file__).resolve().parents[1] / "build/bin/ulpine")
NODE_TESTS = Path(onnx.__file__).parent / "backend/test/data/node"
VERDICTS = ["ok", "inconclusive", "unsupported", "overflow", "wrong", "error", "timeout", "crash"]


def sweep(backend: str, tests: list[Path], flags: list[str]) -> dict[str, Any]:
    command = [ULPINE, "check", *(test.name for test in tests), "-b", backend, "--json", *flags]
    done = subprocess.run(command, stdout=subprocess.PIPE, cwd=NODE_TESTS)
    if not done.stdout:
        sys.exit(f"error: ulpine ended with status {done.returncode} on {backend}")
    return json.loads(done.stdout)


def verdicts_by_test(report: dict[str, Any]) -> dict[str, str]:
    """The gravest verdict over each test's data sets."""
    results = sorted(report["results"], key=lambda result: VERDICTS.index(result["verdict"]))
    refused = {error["model"]: "unsupported" for error in report["errors"]}
    return refused | {result["model"]: result["verdict"] for result in results}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to ulpine check.")
    parser.add_argument("-b", "--backend", action="append", metavar="SPEC", help="default: ort")
    parser.add_argument("--only", default="", metavar="REGEX", help="tests whose names match")
    parser.add_argument("--save", type=Path, metavar="DIR", help="keep each backend's JSON here")
    args, flags = parser.parse_known_args()
    tests = sorted(test for test in NODE_TESTS.glob("test_*") if re.search(args.only, test.name))
    if not tests:
        sys.exit(f"error: no test in {NODE_TESTS} matches")

    print(f"{len(tests)} node tests of onnx {onnx.__version__}\n")
    print("| backend | " + " | ".join(VERDICTS) + " |\n|" + "---|" * (len(VERDICTS) + 1))
    findings = []
    for backend in args.backend or ["ort"]:
        report = sweep(backend, tests, flags)
        if args.save:
            args.save.mkdir(parents=True, exist_ok=True)
            name = re.sub(r"[^\w=.]", "-", backend)
            (args.save / f"{name}.json").write_text(json.dumps(report, indent=1))
        verdicts = verdicts_by_test(report)
        counts = Counter(verdicts.values())
        print(f"| {backend} | " + " | ".join(str(counts[v]) for v in VERDICTS) + " |", flush=True)
        if wrong := sorted(test for test, verdict in verdicts.items() if verdict == "wrong"):
            findings.append(f"\nwrong on {backend}: {' '.join(wrong)}")
    print("\n".join(findings))


if __name__ == "__main__":
    main()
