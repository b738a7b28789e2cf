"""Loads a JAX function, and makes its calls. The tracer and the worker share this."""

from __future__ import annotations

import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from .._tracing.loading import Call, blamed, call_prefix, input_title, load_function


def is_array(leaf: Any) -> bool:
    """Keys of random numbers stay with the call, as numbers do."""
    is_key = isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.extended)
    return isinstance(leaf, (jax.Array, np.ndarray, np.generic)) and not is_key


def titled(name: str, tree: Any) -> list[tuple[str, Any]]:
    return [(name + jax.tree_util.keystr(p), x) for p, x in jax.tree.leaves_with_path(tree)]


def plain(leaf: Any) -> Any:
    return leaf if not isinstance(leaf, jax.Array) or is_array(leaf) else jax.random.key_data(leaf)


@dataclass
class FlatCall:
    """One call, as a function from arrays to arrays."""

    f: Any  # under jax.jit
    call: Call
    prefix: str
    is_users_jit: bool  # with its own static and donated arguments

    def leaves(self) -> list[tuple[str, Any]]:
        return [pair for name, value in self.call.named(self.f) for pair in titled(name, value)]

    def inputs(self) -> dict[str, Any]:
        return {
            self.prefix + input_title(title): np.asarray(jax.numpy.asarray(leaf))
            for title, leaf in self.leaves()
            if is_array(leaf)
        }

    def bound(self, arrays: Sequence[Any]) -> Call:
        given = iter(arrays)

        def fill(tree: Any) -> Any:
            return jax.tree.map(lambda x: like(x, next(given)) if is_array(x) else x, tree)

        return Call(fill(self.call.args), {name: fill(x) for name, x in self.call.kwargs.items()})

    def returned(self, arrays: Sequence[Any]) -> Any:
        call = self.bound(arrays)
        return jax.tree.map(plain, self.f(*call.args, **call.kwargs))

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        return jax.tree.leaves(self.returned(arrays))

    def within(self, **settings: Any) -> Callable[[Sequence[Any]], list[Any]]:
        """Inside another jax.jit."""
        outer = jax.jit(lambda *arrays: self(arrays), **settings)
        return lambda arrays: outer(*arrays)

    def traced(self) -> Any:
        def main(*arrays: Any) -> Any:
            return self.returned(arrays)

        with blamed("jax.jit cannot trace it"):
            return jax.jit(main, keep_unused=True).trace(*self.inputs().values())

    def eagerly(self) -> list[Any]:
        with blamed("it fails in eager mode"), jax.disable_jit():
            results = self([jax.numpy.array(x) for x in self.inputs().values()])
            return [np.array(jax.numpy.asarray(x)) for x in results]


def like(own: Any, array: Any) -> Any:
    """An array that was made from a Python number yields to the type of others."""
    if not getattr(own, "weak_type", False):
        return array
    return jax.lax.convert_element_type_p.bind(
        array, new_dtype=array.dtype, weak_type=True, sharding=None
    )


def flat_calls(
    f: Any, calls: Sequence[Call], jit: Callable[[Any], Any] = jax.jit
) -> list[FlatCall]:
    is_jitted = isinstance(f, jax.stages.Wrapped)
    f = f if is_jitted else jit(f)
    return [
        FlatCall(f, call, call_prefix(n, len(calls)), is_jitted) for n, call in enumerate(calls)
    ]


def load(job: Mapping[str, Any], jit: Callable[[Any], Any] = jax.jit) -> list[FlatCall]:
    jax.config.update("jax_enable_x64", False)  # JAX's default, which the file may change
    return flat_calls(*load_function(job), jit)


@contextmanager
def embedding_constants() -> Iterator[None]:
    """JAX would make further arguments of the large arrays that a function closes over."""
    key = "jax_embedded_constants_max_bytes"
    usual = jax.config.values[key]
    jax.config.update(key, sys.maxsize)
    try:
        yield
    finally:
        jax.config.update(key, usual)


def checksum(texts: Sequence[str]) -> list[Any]:
    """Of the modules of its calls, and so of the weights that a worker must come to by itself."""
    return [jax.__version__, zlib.crc32("".join(texts).encode())]
