"""A callable of the caller's process as a PROGRAM: it may be a closure, or live in a notebook."""

from __future__ import annotations

import ast
import inspect
import os
import pickletools
import re
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .loading import failure

PICKLE = "program.pickle"
LOADER = """\
import os
import pickle
import sys
from pathlib import Path

import {module}

FOLDERS = {path!a}
sys.path += [folder for folder in map(os.path.expanduser, FOLDERS) if folder not in sys.path]
{settings}
with open(Path(__file__).with_name("program.pickle"), "rb") as file:
    f, CALLS = {load}


def inputs():
    return CALLS
"""


@dataclass
class Framework:
    module: str
    settings: str  # lines that make a worker's state what this process's is
    # Protocol 3 is the last without frames, which without_folders would have to adjust.
    dump: Callable[[Any, Any, Any], None] = lambda what, file, pickler: pickler.dump(what, file, 3)
    load: str = "pickle.load(file)"


def write_program(f: Any, calls: Any, path: Path, framework: Framework) -> None:
    """`calls` is what its inputs() is to return."""
    try:
        import cloudpickle
    except ImportError as error:
        raise ImportError(f"{error}: pip install cloudpickle") from error

    # What the worker cannot import again, such as a test module, goes by value.
    home = inspect.getmodule(inner if inspect.isroutine(inner := inspect.unwrap(f)) else type(f))
    by_value = home and "site-packages" not in getattr(home, "__file__", "site-packages")
    by_value = by_value and home.__name__ not in cloudpickle.list_registry_pickle_by_value()  # type: ignore[union-attr]
    if by_value:
        cloudpickle.register_pickle_by_value(home)
    try:
        with open(path.with_name(PICKLE), "wb") as file:
            framework.dump((f, calls), file, cloudpickle)
    except Exception as error:
        raise failure("it cannot be sent to the backend's process", error) from error
    finally:
        if by_value:
            cloudpickle.unregister_pickle_by_value(home)
    own = Path.home()
    places = [Path(folder).absolute() for folder in sys.path]
    folders = [str("~" / p.relative_to(own) if p.is_relative_to(own) else p) for p in places]
    path.write_text(LOADER.format(path=folders, **vars(framework)))


def without_folders(pickled: bytes) -> bytes:
    """Source files keep only their names."""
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
    given, copy = source.with_name(PICKLE), target.with_name(PICKLE)
    if zipfile.is_zipfile(given):  # as torch.save writes
        with zipfile.ZipFile(given) as old, zipfile.ZipFile(copy, "w") as new:
            for name in old.namelist():
                content = old.read(name)
                is_pickle = name.endswith("/data.pkl")
                new.writestr(name, without_folders(content) if is_pickle else content)
    else:
        copy.write_bytes(without_folders(given.read_bytes()))

    def needed(line: re.Match[str]) -> str:
        return f"FOLDERS = {[*filter(is_imported_from, ast.literal_eval(line[1]))]!a}"

    target.write_text(re.sub(r"(?m)^FOLDERS = (\[.*\])$", needed, source.read_text()))
