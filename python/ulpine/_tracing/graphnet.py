"""A sample of GraphNet: a folder with a model, and the statistics of its tensors."""

from __future__ import annotations

import inspect
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._program import InputError
from .loading import blamed
from .script import function, spell_number

FILES = ("model.py", "weight_meta.py", "input_meta.py")
STATISTICS = ("mean", "std", "min_val", "max_val")


def draw(seed: int, shape: Any, dtype: str, mean: Any, std: Any, low: Any, high: Any) -> Any:
    rng = np.random.default_rng(seed)
    if "float" not in dtype:
        return rng.integers(int(low), int(high) + 1, shape).astype(dtype)
    if mean is None:
        return rng.uniform(low, high, shape).astype("float32")
    return np.clip(rng.standard_normal(shape, "float32") * 0.2 * std + mean, low, high)


def recorded(folder: Path) -> dict[str, dict[str, Any]]:
    """By the names of the parameters."""
    tensors = {}
    for file in FILES[1:]:
        names: dict[str, Any] = {}
        with blamed(f"its {file} cannot be read"):
            exec(compile((folder / file).read_bytes(), str(folder / file), "exec"), names)
        for each in filter(inspect.isclass, names.values()):
            fields = {"data": None, **dict.fromkeys(STATISTICS), **vars(each)}
            if missing := {"name", "shape", "dtype"} - fields.keys():
                raise InputError(f"{each.__name__} in its {file} has no {min(missing)}")
            tensors[fields["name"]] = fields
    return tensors


def spell_values(fields: dict[str, Any], seed: int) -> tuple[str, str]:
    """numpy code, and the type that it is then cast to."""
    dtype = str(fields["dtype"]).rpartition(".")[2]
    shape = [1 if size is None or size < 0 else size for size in fields["shape"]]
    if fields["data"] is not None:
        return f"np.reshape({spell_number(np.ravel(fields['data']).tolist())}, {shape})", dtype
    mean, std, low, high = (fields[name] for name in STATISTICS)
    if mean is None or std is None or not np.isfinite([mean, std]).all():
        mean = std = None
    if dtype == "bool":
        low, high = 0, 1
    elif "float" not in dtype or mean is None:  # they need limits
        usual = (0, 0.5) if mean is None else (mean, mean)
        low, high = usual[0] if low is None else low, usual[1] if high is None else high
    numbers = ", ".join(map(spell_number, (mean, std, low, high)))
    return f"draw({seed}, {shape}, {dtype!r}, {numbers})", dtype


def draw_source() -> str:
    return re.sub(r": (int|str|Any)| -> Any", "", inspect.getsource(draw))


class Tensor(NamedTuple):
    name: str
    code: str  # for numpy
    dtype: str
    is_number: bool


def tensors_of(folder: Path, seed: int) -> list[Tensor]:
    """In the order that the model takes them."""
    if missing := [file for file in FILES if not (folder / file).is_file()]:
        raise InputError(f"it lacks {' and '.join(missing)}, which a sample of GraphNet has")
    model, known = (folder / FILES[0]).read_text(errors="replace"), recorded(folder)
    signature = re.search(r"(?s)class GraphModule\b.*?def forward\(\s*self\b(.*?)\):", model)
    if not signature:
        raise InputError("its model.py has no GraphModule with a forward")
    tensors: list[Tensor] = []
    for name, kind in re.findall(r"(\w+)\s*(:[^,]*)?(?:,|$)", signature[1]):
        if name not in known:
            raise InputError(f"neither its weight_meta.py nor its input_meta.py has {name}")
        code, dtype = spell_values(known[name], seed * 2**20 + len(tensors))
        tensors.append(Tensor(name, code, dtype, "SymInt" in kind))
    return tensors


def as_program(folder: Path, framework: str, seed: int) -> str:
    forms = {"paddle": 'paddle.to_tensor({0.code}).astype("{0.dtype}")'}
    forms["torch"] = "torch.tensor({0.code}).to(torch.{0.dtype})"
    items = [
        f"    int({x.code})," if x.is_number else f"    {forms[framework].format(x)},"
        for x in tensors_of(folder, seed)
    ]
    model = (folder / FILES[0]).read_text(errors="replace")
    if framework == "torch":  # its tensors are made on the processor
        model = re.sub(r"""type=(["'])cuda\1(, index=\d+)?""", 'type="cpu"', model)
    tail = f"import numpy as np\n\n{framework}.set_grad_enabled(False)\nf = GraphModule()\n"
    return f"{model}\n\n{tail}\n\n{draw_source()}" + function("inputs()", ["return (", *items, ")"])
