"""Scans real kernels: coverage, time, sites, and how many of them OpScanner's names would match.

ggml and mmcv need a CUDA toolkit with its libraries' headers, but no GPU.
"""

import argparse
import json
import os
import random
import re
import time
from collections import Counter
from pathlib import Path
from typing import Any

from common import ULPINE, count, print_hardware, print_table, run
from scan_labels import COMPILED, FOR_OTHER_DEVICES
from scan_sources import PROJECTS, ROOT

Report = dict[str, Any]

# The 17 functions that OpScanner looks for. All widen c10::Half or Eigen::half to float.
OPSCANNER = re.compile(
    r"(c10::Half|Eigen::half)::operator float\(\) const"
    r"|c10::operator[-+*/]\((c10::Half, float|float, c10::Half)\)"
    r"|c10::operator[-+*]=\(float&, c10::Half const&\)"
    r"|Eigen::internal::scalar_cast_op<Eigen::half, float>::operator\(\).*"
    r"|.*tensorflow::.*(HalfToFloat|GetScalar<float>|strict_cast<float, Eigen::half>).*"
)
WARNINGS = [
    "accumulation",
    "overflow",
    "underflow",
    "integer",
    "truncation",
    "round_trip",
    "sensitive",
]
HAZARDS = [*WARNINGS, "arithmetic", "store", "widening"]


def scan(*args: str) -> tuple[Report, float]:
    start = time.perf_counter()
    output = run([ULPINE, "scan", "--json", "--all", *args], accepted=(0, 3))
    return json.loads(output), time.perf_counter() - start


def some_files(build: Path, number: int) -> list[str]:
    entries = json.loads((build / "compile_commands.json").read_text())
    files = sorted(entry["file"] for entry in entries if entry["file"].endswith(".cu"))
    return [f"--only={file}" for file in random.Random(0).sample(files, min(number, len(files)))]


def kept(report: Report) -> list[Report]:
    return [site for site in report["sites"] if site["hazard"] != "harmless"]


def timing_row(name: str, first: Report, cold: float, warm: float) -> list[str]:
    summary = first["summary"]
    clang, analysis = summary["clang_seconds"], summary["analysis_seconds"]
    return [
        name,
        f"{summary['scanned']}/{summary['files']}",
        f"{clang:.1f} s",
        f"{analysis:.2f} s ({analysis / clang:.1%})" if clang else f"{analysis:.2f} s",
        f"{cold:.1f} s",
        f"{warm:.2f} s (1/{cold / warm:.0f})",
    ]


def sites_row(name: str, report: Report) -> list[object]:
    counts = Counter(site["hazard"] for site in report["sites"])
    matched = sum(
        site["from"] == "f16" and any(OPSCANNER.fullmatch(call) for call in site["through"])
        for site in kept(report)
    )
    return [name, len(kept(report)), *(counts[h] for h in HAZARDS), counts["harmless"], matched]


def recall_row(name: str, labels: dict[str, list[int]], report: Report) -> list[str]:
    found = {(Path(site["file"]).name, site["line"]) for site in report["sites"]}
    casts = {(file, line) for file, lines in labels.items() for line in lines}
    return [name, f"{len(casts & found)}/{len(casts)}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", metavar="NAME", help=", ".join(PROJECTS))
    parser.add_argument("--folder", type=Path, default=ROOT / "build/scanned", help="for sources")
    parser.add_argument("--jobs", type=count, default=1)
    parser.add_argument("--files", type=count, metavar="N", help="scan N of ggml's, at random")
    parser.add_argument("--cached", action="store_true", help="let the first scan use the cache")
    parser.add_argument(
        "--sample", type=count, metavar="N", help="print N warnings of each project"
    )
    args = parser.parse_args()
    if unknown := set(args.projects) - PROJECTS.keys():
        parser.error(f"no such project: {', '.join(unknown)}")
    args.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(args.folder)

    print_hardware()
    reports, timings = {}, []
    for name in args.projects or PROJECTS:
        words = [f"-j{args.jobs}", *PROJECTS[name](Path.cwd())]
        if name == "ggml" and args.files:
            words[2:] = some_files(Path(words[1]), args.files)
        reports[name], cold = scan(*([] if args.cached else ["--no-cache"]), *words)
        timings.append(timing_row(name, reports[name], cold, scan(*words)[1]))
        Path(f"{name}-sites.json").write_text(json.dumps(reports[name]))
    print_table(["code", "files", "clang", "analysis", "first scan", "second scan"], timings)
    print_table(
        ["code", "sites", *HAZARDS, "dropped", "OpScanner's names"],
        (sites_row(name, report) for name, report in reports.items()),
    )
    if "ggml" in reports and not args.files:
        groups = {"compiled for sm_90": COMPILED, "for other devices": FOR_OTHER_DEVICES}
        rows = (recall_row(name, labels, reports["ggml"]) for name, labels in groups.items())
        print_table(["casts in ggml, found by reading", "reported"], rows)
    for report in reports.values() if args.sample else ():
        sites = [site for site in report["sites"] if site["hazard"] in WARNINGS]
        for site in random.Random(0).sample(sites, min(args.sample, len(sites))):
            print(f"\n{site['file']}:{site['line']}: {site['message']}\n{site['source']}")


if __name__ == "__main__":
    main()
