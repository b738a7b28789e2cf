"""`ulpine check` on trained models, at every optimisation level of ONNX Runtime.

Each seed is one call with all the levels, on inputs that ulpine generates. The exit status is 1
unless every verdict is `ok`.
"""

import sys
from collections import Counter
from pathlib import Path

import common
from fetch_models import fetch, model_name


def undecided_share(result: common.Result) -> float:
    shares = (output["undecided"] / max(output["elements"], 1) for output in result["outputs"])
    return max(shares, default=0.0)


def counted(values: Counter[str]) -> str:
    return ", ".join(f"{value}: {times}" for value, times in values.most_common())


def results_of(path: Path, seeds: int, flags: list[str]) -> list[common.Result]:
    specs = [f"ort:opt={level}" for level in common.LEVELS]
    results = []
    for seed in range(seeds):
        found = common.check(path, "--seed", str(seed), *common.repeated("-b", specs), *flags)
        for spec, result in zip(specs, found, strict=True):
            if result["verdict"] != "ok":
                print(f"{result['verdict']}: {path} -b {spec} --seed {seed}", file=sys.stderr)
        results += found
    return results


def main() -> int:
    parser = common.argument_parser(__doc__)
    parser.add_argument("names", nargs="*", type=model_name, metavar="NAME")
    parser.add_argument("--seeds", type=common.count, default=20)
    parser.add_argument("--dim", action="append", default=[], help="passed on to ulpine")
    args = parser.parse_args()

    common.print_hardware()
    header = ["model", "verdicts", "largest share undecided", "largest z", "runs by shadows used"]
    common.print_table(header, [])
    all_ok = True
    for name in args.names or common.MAIN_MODELS:
        flags = common.repeated("--dim", args.dim)
        results = results_of(fetch(name, args.models), args.seeds, flags)
        verdicts = Counter(result["verdict"] for result in results)
        shadows = Counter(str(result.get("shadows", "none")) for result in results)
        undecided = f"{max(map(undecided_share, results)):.3%}"
        sigma = f"{max(map(common.max_sigma, results)):.2f}"
        common.print_row([name, counted(verdicts), undecided, sigma, counted(shadows)])
        all_ok &= set(verdicts) == {"ok"}
    return 0 if all_ok else 1


if __name__ == "__main__":
    sys.exit(main())
