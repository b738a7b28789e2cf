"""As workers/torch_worker.py and inductor_worker.py do."""

import os
import shutil
from typing import Any

import torch

from script_case import THREADS
from script_model import model
from switches import COMPILED, NEEDS_CXX
from torch_arrays import set_up_torch, to_array, to_tensor

DEVICE = "cpu"
PRECISION = "highest"
ONEDNN = True
BACKEND = "inductor"
OPTIONS: Any = None


def run(inputs: list[Any]) -> list[Any]:
    set_up_torch(DEVICE, PRECISION)
    torch.set_num_threads(THREADS)
    torch.backends.mkldnn.enabled = ONEDNN
    if NEEDS_CXX:
        if not shutil.which(os.environ.get("CXX", "g++")):
            raise ImportError("Inductor needs a C++ compiler: set CXX")
    if COMPILED:
        function = torch.compile(
            model, fullgraph=True, dynamic=False, backend=BACKEND, options=OPTIONS
        )
    else:
        function = model
    return [to_array(tensor) for tensor in function(*map(to_tensor, inputs))]
