"""The text of repro.py, which needs only PyTorch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._tracing.loading import are_calls
from .._tracing.script import function
from .script import Script

GRADIENTS = [
    "    roots = [y for y in outputs if y.requires_grad]",
    "    steps = [(torch.arange(y.numel()) + 5 * i) * 7 % 23 - 9.5 for i, y in enumerate(roots)]",
    "    seeds = [(each / 8).view_as(y).to(y) for each, y in zip(steps, roots)]",
    '    leaves = [x for x in args if getattr(x, "requires_grad", False)]',
    "    seen += torch.autograd.grad(roots, leaves, seeds, materialize_grads=True)",
]
ALIASES = [
    "    where = [x.untyped_storage() for x in (*args, *outputs) if torch.is_tensor(x)]",
    "    seen.append(torch.tensor([[a is b for a in where] for b in where]))",
]
KEEP = "    seen += [x.detach().clone() for x in (*outputs, *args) if torch.is_tensor(x)]"


@dataclass
class Ending:
    """The test that a script ends in."""

    settings: list[str]
    tolerance: float
    worst: Mapping[str, Any] | None

    def after(self, runs: list[str]) -> str:
        lines = [*self.settings, *runs]
        expected = self.worst["expected"].lstrip("-") if self.worst else ""
        if expected.isdecimal() and int(expected) >= 2**24:  # `same` compares them as float32
            lines.append(
                "assert all(a.is_floating_point() or a.equal(b) for a, b in zip(eager, got))"
            )
        same = f"same(eager, got, exact, tol={self.tolerance:.2g}, equal_nan=True)"
        test = function("test_program()", [*lines, f'assert {same}, "same() is False"'])
        return test + '\n\nif __name__ == "__main__":\n    test_program()\n'


def for_script(script: Script, compiled: str, ending: Ending, aliases: bool, widens: bool) -> str:
    """`compiled` is an expression of f. `widens`: it can run in float64."""
    gradients = script.gradients and any(x.requires_grad for x in script.arguments())
    body = ["seen = []", "for args in inputs(dtype):", "    outputs = f(*args)", KEEP]
    body += [*GRADIENTS * gradients, *ALIASES * aliases, "return seen"]
    exact = "observe(f, torch.float64)" if widens else "None"
    runs = [f"exact, eager, got = {exact}, observe(f), observe({compiled})"]
    if compiled == "f" and widens:
        runs.append("eager = [x.to(y.dtype) for x, y in zip(exact, got)]")
    head, _, rest = script.source()[0].partition("\n\n")
    text = f"{head}\nfrom torch._dynamo.utils import same\n\n{rest}"
    text += function("observe(f, dtype=None)", body) + ending.after(runs)
    return text.replace("\n\n\n", "\n\n")


def for_file(file: Path, seed: int, compiled: str, ending: Ending, names: Mapping[str, Any]) -> str:
    """For a program whose statements do not fail. It runs the file that lies beside it.

    `names` are that file's, or none if it has KernelBench's form.
    """
    path = f'str(Path(__file__).parent / "{file.name}")'
    uses_numpy = file.suffix == ".py" and b"numpy" in file.read_bytes()
    seeded = f"random.seed({seed}), torch.manual_seed({seed})"
    seeded += f", numpy.random.seed({seed % 2**32})" * uses_numpy
    load = [f"names = runpy.run_path({path})", 'f, calls = names["f"], names["inputs"]()']
    if not are_calls(names.get("inputs", tuple)()):
        load.append("calls = [calls]")
    if not names:
        load = [load[0], seeded, 'calls = [names["get_inputs"]()]', seeded]
        load += ['settings = names.get("get_init_inputs", tuple)()', seeded]
        load += ['f = names["Model"](*settings)', "torch.set_grad_enabled(False)"]
    if file.suffix == ".pt2":
        load = [f"saved = torch.export.load({path})", "f = saved.module()"]
        load.append("calls = [saved.example_inputs[1] or saved.example_inputs[0]]")
    body = [
        seeded,
        *load,
        "held = [*f.parameters(), *f.buffers()] if isinstance(f, torch.nn.Module) else []",
        "f, seen = wrap(f), []",
        "for call in calls:",
        "    call = (call,) if torch.is_tensor(call) else call",
        "    outputs = tree_leaves(f(**call) if isinstance(call, dict) else f(*call))",
        "    outputs, args = [y for y in outputs if torch.is_tensor(y)], tree_leaves(call) + held",
        KEEP,
        *ALIASES,
        *GRADIENTS[:-1],
        GRADIENTS[-1] + " if roots and leaves else []",
        "return seen",
    ]
    head = "import random\nimport runpy\nfrom pathlib import Path\n\n"
    head += "import numpy\n" * uses_numpy + "import torch\n"
    head += "from torch._dynamo.utils import same\nfrom torch.utils._pytree import tree_leaves\n"
    runs = [f"exact, eager, got = None, observe(lambda f: f), observe(lambda f: {compiled})"]
    return head + function("observe(wrap)", body) + ending.after(runs)
