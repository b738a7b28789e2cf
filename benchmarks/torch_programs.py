"""Real models as PyTorch modules, with a backward pass: the verdict and the time of `check`."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

import common
from fetch_models import SMOLLM2

MODELS = {
    "resnet18": (
        'import timm\nf = timm.create_model("resnet18.a1_in1k", pretrained=True)',
        "torch.randn(1, 3, 64, 64).to(DTYPE)",
    ),
    "minilm": (
        "from transformers import AutoModel\n"
        'f = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")',
        "torch.randint(1000, 30000, (1, 16))",
    ),
    "smollm2": (
        "from transformers import AutoModelForCausalLM\n"
        f'f = AutoModelForCausalLM.from_pretrained("{SMOLLM2}", use_cache=False)',
        "torch.randint(1000, 30000, (1, 8))",
    ),
}
PROGRAM = """import torch
DTYPE = torch.{dtype}
{load}
f = f.to(DTYPE).eval().requires_grad_({backward})
def inputs():
    return ({argument},)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("-b", "--backend", action="append", help="default: torch and inductor")
    parser.add_argument("--dtype", action="append", help="default: float32 and bfloat16")
    parser.add_argument("--forward", action="store_true", help="no backward pass")
    parser.add_argument("--inside", default="auto", help="as for check")
    args = parser.parse_args()
    specs = [f"{name}:python={sys.executable}" for name in args.backend or ["torch", "inductor"]]
    flags = [*common.repeated("-b", specs), f"--inside={args.inside}", "--timeout=9000", "-j1"]
    for name in args.names:
        for dtype in args.dtype or ["float32", "bfloat16"]:
            load, argument = MODELS[name]
            text = PROGRAM.format(
                dtype=dtype, load=load, argument=argument, backward=not args.forward
            )
            with tempfile.TemporaryDirectory() as folder:
                (file := Path(folder, "program.py")).write_text(text)
                start = common.cpu_seconds()
                results = common.check(file, *flags)
            print(f"{name} in {dtype}: {common.cpu_seconds() - start:.0f} CPU-s")
            for result in results:
                verdicts = Counter(each["verdict"] for each in result["outputs"])
                print(
                    f"  {result['product']}: {result['verdict']}; outputs {dict(verdicts)};",
                    f"trusted nodes: {len(result['trusted_nodes'])}",
                    *filter(None, [result.get("message"), *result.get("notes", ())]),
                    flush=True,
                )


if __name__ == "__main__":
    main()
