"""What the workers that run the user's own program share. Importing it finds the front ends."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ulpine_worker import BadOption, Job, Placement, Program, Value, numpy_dtype

# The front ends are part of the Python package, which lies beside the workers.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))


def to_numpy(array: Any) -> Value:
    return None if array is None else array.bits.view(numpy_dtype(array.dtype))


def refuse_unseeded() -> None:
    raise BadOption(
        "the program's weights, shapes or numbers differ each time that it is loaded; "
        "give its random generators a seed"
    )


def split(values: Sequence[Any], counts: Sequence[int]) -> Iterator[list[Any]]:
    given = iter(values)
    return ([next(given) for _ in range(count)] for count in counts)


class PureProgram(Program):
    """A program whose calls are functions from arrays to arrays, which leave those as they were."""

    def __init__(self, job: Job, where: Placement) -> None:
        self.job, self.where = job, where

    def placement(self) -> Placement:
        return self.where

    def make_calls(self, inputs: list[Value]) -> tuple[list[Value], list[Value]]:
        """The results, and what the arguments then hold: None where that cannot be seen."""
        raise NotImplementedError

    def run(self, inputs: list[Value]) -> list[Value]:
        from ulpine._tracing.loading import changed_arguments

        outputs, after = self.make_calls(inputs)
        effects = changed_arguments([port.name for port in self.job.inputs], inputs, after)
        outputs.insert(self.job.program["effects_at"], effects)
        return outputs
