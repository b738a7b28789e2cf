"""A callable of the caller's process as a PROGRAM: it may be a closure, or live in a notebook."""

from __future__ import annotations

import ast
import inspect
import os
import pickletools
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

import torch

from .program import failure

PICKLE = "program.pickle"
LOADER = """\
import os
import sys
from pathlib import Path

import torch

FOLDERS = {path!a}
sys.path += [folder for folder in map(os.path.expanduser, FOLDERS) if folder not in sys.path]
torch.set_grad_enabled({gradients})
f, CALLS = torch.load(Path(__file__).with_name("program.pickle"), weights_only=False)


def inputs():
    return CALLS
"""


def write_program(f: Any, calls: list[Any], path: Path) -> None:
    try:
        import cloudpickle
    except ImportError as error:
        raise ImportError(f'{error}: pip install "ulpine[torch]" has it') from error

    # What the worker cannot import again, such as a test module, goes by value.
    home = inspect.getmodule(f if inspect.isroutine(f) else type(f))
    by_value = home and "site-packages" not in getattr(home, "__file__", "site-packages")
    by_value = by_value and home.__name__ not in cloudpickle.list_registry_pickle_by_value()  # type: ignore[union-attr]
    if by_value:
        cloudpickle.register_pickle_by_value(home)
    try:
        torch.save((f, calls), path.with_name(PICKLE), pickle_module=cloudpickle)
    except Exception as error:
        raise failure("it cannot be sent to the backend's process", error) from error
    finally:
        if by_value:
            cloudpickle.unregister_pickle_by_value(home)
    own = Path.home()
    places = [Path(folder).absolute() for folder in sys.path]
    folders = [str("~" / p.relative_to(own) if p.is_relative_to(own) else p) for p in places]
    path.write_text(LOADER.format(path=folders, gradients=torch.is_grad_enabled()))


def without_folders(pickled: bytes) -> bytes:
    """Source files keep only their names. torch.save's protocol has no frames to adjust."""
    parts, done = [], 0
    for opcode, text, start in pickletools.genops(pickled):
        if opcode.name == "BINUNICODE" and re.fullmatch(r"/.*\.pyc?", str(text)):
            assert start is not None
            name = os.path.basename(str(text)).encode(errors="surrogatepass")
            parts += [pickled[done : start + 1], len(name).to_bytes(4, "little"), name]
            done = start + 5 + int.from_bytes(pickled[start + 1 : start + 5], "little")
    return b"".join([*parts, pickled[done:]])


def is_imported_from(folder: str) -> bool:
    """Whether this process has needed it, beside its own."""
    folder = os.path.expanduser(folder)
    names = [name for name in sys.modules if "." not in name]
    stems = [Path(folder, name) for name in names]
    return any(stem.is_dir() or stem.with_suffix(".py").exists() for stem in stems)


def copy_to_share(source: Path, target: Path) -> None:
    """Of a program that this process has run. It names only the folders that it imports from."""
    with (
        zipfile.ZipFile(source.with_name(PICKLE)) as old,
        zipfile.ZipFile(target.with_name(PICKLE), "w") as new,
    ):
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, without_folders(content) if name.endswith("/data.pkl") else content)

    def needed(line: re.Match[str]) -> str:
        return f"FOLDERS = {[*filter(is_imported_from, ast.literal_eval(line[1]))]!a}"

    target.write_text(re.sub(r"(?m)^FOLDERS = (\[.*\])$", needed, source.read_text()))
