"""Whether the models of inner_faults are `ok` on every backend when nothing is planted.

Each model is compiled once for a backend, and judged on so many generated samples, by the default
rules. What is neither `ok` nor `unsupported` is listed on stderr, to be looked into.
"""

import sys
from collections import Counter

import common
from fetch_models import fetch, model_name
from inner_faults import FAULTS
from real_models import counted

BACKENDS = "ort openvino tract opencv torch xla paddle tensorflow inductor tvm iree"


def describe(result: common.Result) -> str:
    node = result.get("inside", {}).get("first_wrong", {}).get("node")
    facts = [node, result.get("cause"), result.get("message", "")[:200]]
    return f"sample {result['sample']} is {result['verdict']}: {'; '.join(filter(None, facts))}"


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("names", nargs="*", type=model_name, metavar="NAME", default=list(FAULTS))
    parser.add_argument("-b", "--backend", action="append", metavar="SPEC")
    parser.add_argument("--samples", type=common.count, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    flags = [f"--samples={args.samples}", f"--seed={args.seed}", "--timeout=3000", "-j1"]
    common.print_hardware()
    common.print_table(["model", "backend", "verdicts", "CPU-s"], [])
    for backend in args.backend or BACKENDS.split():
        for name in args.names:
            path = fetch(name, args.models)
            start = common.cpu_seconds()
            results = common.check(path, "-b", backend, *flags)
            spent = common.cpu_seconds() - start
            verdicts = Counter(result["verdict"] for result in results)
            common.print_row([name, backend, counted(verdicts), f"{spent:.0f}"])
            firsts = {result["verdict"]: result for result in reversed(results)}
            for verdict in firsts.keys() - {"ok", "unsupported"}:
                print(f"{name} on {backend}: {describe(firsts[verdict])}", file=sys.stderr)


if __name__ == "__main__":
    main()
