"""Writes ONNX's node tests and simple models as model folders. usage: write_onnx_tests.py DIR

The package of onnx 1.24 computes its node tests on import, and ships no files for them. This runs
in the environment of newest-onnx.txt.
"""

import json
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test import loader
from onnx.backend.test.case.test_case import TestCase


def serialised(value: object, info: onnx.ValueInfoProto) -> bytes:
    if isinstance(value, onnx.TensorProto):
        return value.SerializeToString()
    if info.type.HasField("optional_type"):
        return numpy_helper.from_optional(value, info.name).SerializeToString()
    if info.type.HasField("sequence_type"):
        return numpy_helper.from_list(value, info.name).SerializeToString()
    return numpy_helper.from_array(np.asarray(value), info.name).SerializeToString()


def write(test: TestCase, folder: Path) -> None:
    folder.mkdir(parents=True)
    onnx.save(test.model, folder / "model.onnx")
    (folder / "data.json").write_text(json.dumps({"rtol": test.rtol, "atol": test.atol}))
    graph = test.model.graph
    for number, (inputs, outputs) in enumerate(test.data_sets):
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        for stem, values, infos in (
            ("input", inputs, graph.input),
            ("output", outputs, graph.output),
        ):
            for i, (value, info) in enumerate(zip(values, infos, strict=False)):
                (data / f"{stem}_{i}.pb").write_bytes(serialised(value, info))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # some tests overflow on purpose
    out = Path(sys.argv[1])
    shutil.copytree(Path(loader.DATA_DIR) / "simple", out / "simple")
    for test in loader.load_model_tests(kind="node"):
        write(test, out / "node" / test.name)
