"""python_worker.py TARGET: serves a user's class."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import ulpine_worker as worker
import user_class
from ulpine_worker import BadOption, Description, Job, Option, Value

# The ulpine package reads this, so that an unguarded script does not start workers without end.
LOADING_A_BACKEND = False


class UserProgram(worker.Program):
    def __init__(self, function: Any, job: Job) -> None:
        self.function = function
        self.input_names = [port.name for port in job.inputs]
        self.output_names = [port.name for port in job.outputs]

    def run(self, inputs: list[Value]) -> list[Value]:
        named = dict(zip(self.input_names, inputs, strict=True))
        return user_class.call(self.function, named, self.output_names)


def describe_option(key: str, default: Any) -> Option:
    text = f"a keyword of compile(): {type(default).__name__}"
    if isinstance(default, bool):
        return Option(key.lower(), text, "on" if default else "off", tuple(user_class.SWITCH))
    return Option(key.lower(), text, str(default))


class UserBackend(worker.Backend):
    def describe(self) -> Description:
        global LOADING_A_BACKEND
        LOADING_A_BACKEND = True
        kind = user_class.find_class(sys.argv[1])
        LOADING_A_BACKEND = False
        self.backend = kind()
        defaults = user_class.keyword_defaults(self.backend)
        options = [describe_option(*item) for item in defaults.items()]
        passes = list(getattr(self.backend, "passes", ()))
        if passes:
            options.append(
                Option("disable", "passes to leave out", "", passes, list=True, passes=True)
            )
        return Description(
            kind.__name__,
            str(getattr(self.backend, "version", "unversioned")),
            options,
            {"disable": passes} if passes else {},
            ["time", *(["static_shapes"] if user_class.wants_shapes(self.backend) else [])],
        )

    def compile(self, job: Job) -> worker.Program:
        try:
            keywords = user_class.keywords_for(self.backend, job.options, job.input_shapes())
        except ValueError as error:
            raise BadOption(str(error)) from error
        return UserProgram(self.backend.compile(Path(job.model), **keywords), job)

    def is_unsupported(self, error: Exception) -> bool:
        return isinstance(error, NotImplementedError)


if __name__ == "__main__":
    worker.serve(UserBackend())
