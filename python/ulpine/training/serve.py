"""Answers the binary's requests: one line of JSON for each, on a socket that it hands down."""

from __future__ import annotations

import json
import math
import os
import traceback
from typing import Any

from .plan import MissingKernel, Plan, Refused, explain

MESSAGES = 3


def plain(value: Any) -> Any:
    """The same, with nothing that strict JSON forbids."""
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


class Session:
    def start(self, plan: dict[str, Any]) -> dict[str, Any]:
        from .experiment import Experiment

        self.experiment = Experiment(Plan.from_request(plan))
        return self.experiment.describe()

    def step(self) -> dict[str, Any]:
        return {"finite": self.experiment.step()}

    def measure(self) -> dict[str, Any]:
        return self.experiment.measure()

    def restart(self, seed: int, apart: bool) -> dict[str, Any]:
        self.experiment.restart(seed, apart)
        return {}

    def losses(self) -> dict[str, Any]:
        return {"losses": {name: self.experiment.test(name)[0] for name in self.experiment.twins}}

    def answer(self, request: str, **arguments: Any) -> dict[str, Any]:
        try:
            return {"status": "ok", **getattr(self, request)(**arguments)}
        except Refused as refusal:
            return {"status": "refused", "message": refusal.message, "hint": refusal.hint}
        except MissingKernel as lack:
            return {"status": "unsupported", "message": str(lack)}
        except ImportError as error:
            return {"status": "absent", "message": explain(error)}
        except Exception as error:
            traceback.print_exc()
            return {"status": "error", "message": explain(error)}


def serve() -> None:
    os.set_inheritable(MESSAGES, False)
    session = Session()
    with open(MESSAGES, "rb", closefd=False) as requests, open(MESSAGES, "wb") as replies:
        for line in requests:
            replies.write(json.dumps(plain(session.answer(**json.loads(line)))).encode() + b"\n")
            replies.flush()
