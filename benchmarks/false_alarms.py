"""How often `ulpine check` says `wrong` on random graphs of 5 to 16 nodes.

Each such result is a real fault or a gap in the oracle, so each is listed, and saved with --keep.
"""

import argparse
import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import common
from random_graphs import RandomGraph

DTYPES = ["float32", "float16", "float64"]
BATCH = 250


def results_of(dtype: str, args: argparse.Namespace) -> Iterator[common.Result]:
    for first in range(0, args.count, BATCH):
        with tempfile.TemporaryDirectory() as scratch:
            for seed in range(args.seed + first, args.seed + min(first + BATCH, args.count)):
                RandomGraph(seed, dtype).save(Path(scratch, f"{dtype}-{seed}"))
            backends = common.repeated("-b", args.backend or ["ort"])
            flags = [*backends, "--inside", args.inside, "--json"]
            output = common.run([common.ULPINE, "check", scratch, *flags], (0, 1, 3))
            for result in json.loads(output)["results"]:
                folder = Path(result["model"])
                if result["verdict"] == "wrong" and args.keep:
                    shutil.copytree(folder, args.keep / folder.name, dirs_exist_ok=True)
                yield {**result, "model": folder.name}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=common.count, default=2000, help="graphs of each type")
    parser.add_argument("--seed", type=int, default=0, help="that of the first graph")
    parser.add_argument("--dtype", action="append", choices=DTYPES)
    parser.add_argument("-b", "--backend", action="append", help="default: ort")
    parser.add_argument("--inside", default="auto", help="as for check")
    parser.add_argument("--keep", type=Path, help="a folder for the graphs that are called wrong")
    args = parser.parse_args()

    rows: list[list[object]] = []
    for dtype in args.dtype or DTYPES:
        verdicts: Counter[str] = Counter()
        undecided = elements = 0
        for result in results_of(dtype, args):
            verdicts[result["verdict"]] += 1
            undecided += sum(output["undecided"] for output in result["outputs"])
            elements += sum(output["elements"] for output in result["outputs"])
            if result["verdict"] == "wrong":
                sigma = common.max_sigma(result)
                print(
                    f"wrong: {result['model']} on {result['backend']}, {sigma:.3g} sigma",
                    flush=True,
                )
        counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
        rows.append([dtype, counts, f"{undecided / max(elements, 1):.1%}"])
    common.print_table(["type", "verdicts", "elements undecided"], rows)


if __name__ == "__main__":
    main()
