"""tracer.py LANGUAGE: the process that src/frontends/program/tracer.h starts and describes."""

from __future__ import annotations

import os
import sys
import traceback
from typing import Any

from own_programs import to_numpy
from ulpine_worker import Backend, ReplyBytes, Session, read_value, serve, threads


def for_torch() -> Any:
    from inductor_worker.worker import find_tools, spell_compile

    find_tools()
    import torch
    from ulpine._aten.tracer import Tracer

    from torch_worker.run_torch import set_precision

    torch.set_num_threads(threads())
    set_precision("highest")
    return Tracer(spell_compile)


def for_jax() -> Any:
    os.environ["PJRT_NPROC"] = str(threads())
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax
    from ulpine._hlo.tracer import Tracer

    from iree_worker.programs import spell_run as on_iree
    from xla_worker.programs import spell_run as on_xla
    from xla_worker.programs import spell_setup

    # Not by the environment, which a repro.py that is tried on a GPU inherits.
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_optimization_level", "O0")  # it compiles each operation, to run it once

    def spell(name: str, keys: Any, own: bool) -> tuple[str, list[str], list[str]]:
        if name == "xla":
            return (*on_xla(keys, own), spell_setup(keys))
        return (*on_iree(keys), [])

    return Tracer(spell)


def for_paddle() -> Any:
    os.environ["OMP_NUM_THREADS"] = str(threads())
    os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")  # as in the worker, for a repro.py
    import paddle
    from ulpine._paddle.tracer import Tracer

    from paddle_worker.programs import spell_run

    paddle.set_device("cpu")  # where the worker draws the weights
    return Tracer(spell_run)


def for_tvm() -> Any:
    from ulpine._tir.tracer import Tracer

    import tvm_worker.run_tvm  # noqa: F401  (it imports TVM as the worker does)
    from tvm_worker.passes import available
    from tvm_worker.programs import spell_run

    return Tracer(spell_run, {name: needs for name, needs in available().items() if "." in name})


TRACERS = {"PyTorch": for_torch, "JAX": for_jax, "Paddle": for_paddle, "TVMScript": for_tvm}


class Tracing(Session):
    tracer: Any = None

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            self.tracer = self.tracer or TRACERS[sys.argv[1]]()
        except ImportError as error:
            return {"status": "refused", "message": f"this program needs {sys.argv[1]}: {error}"}
        from ulpine._program import InputError
        from ulpine._tracing.loading import NotLowered

        try:
            if "inputs" in request:
                request["inputs"] = read_value(request["inputs"])
            reply = getattr(self.tracer, request.pop("request"))(**request)
        except Exception as error:
            if self.backend.has_lost_device(error):
                return {"status": "crash", "message": str(error)}
            if isinstance(error, InputError):
                return {"status": "refused", "message": error.message, "hint": error.hint}
            if isinstance(error, NotLowered):
                return {"status": "unsupported", "message": str(error)}
            return {"status": "error", "message": f"the tracer failed: {traceback.format_exc(-2)}"}
        shared = ReplyBytes()
        for key in reply.keys() & {"inputs", "outputs"}:
            reply[key] = [shared.value(to_numpy(array)) for array in reply[key]]
        return {"status": "ok", **reply}


if __name__ == "__main__":
    serve(Backend(), Tracing)
