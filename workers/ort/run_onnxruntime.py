"""How repro.py and unit tests run a model on ONNX Runtime."""

import ctypes
from typing import Any

import numpy as np
import onnxruntime as ort

from tensors import dtype_named, name_of_type, packed_bytes, unpacked_array
from ulpine_repro.switches import MAPS, PACKED, RAW_BITS, SEQUENCES

# The codes of TensorProto.DataType.
ONNX_TYPES: dict[str, int] = {}
# Those of them that numpy lacks.
NAMES_OF_RAW_TYPES: dict[int, str] = {}


def providers_for(device: str) -> list[Any]:
    """Such as "cpu", "cuda:1" or "tensorrt". ONNX Runtime would fall back to the CPU in silence."""
    kind, _, index = device.lower().partition(":")
    known = {p.removesuffix("ExecutionProvider").lower(): p for p in ort.get_available_providers()}
    if kind not in known:
        raise ImportError(f"this onnxruntime has no {kind} provider, only {', '.join(known)}")
    first = (known[kind], {"device_id": index} if index else {})
    return [first, known["cuda"]] if kind == "tensorrt" else [first]


def to_ort(array: Any) -> Any:
    if not array.dtype.names:
        return ort.OrtValue.ortvalue_from_numpy(array)
    value = ort.OrtValue.ortvalue_from_shape_and_type(array.shape, ONNX_TYPES[name_of_type(array)])
    if PACKED:
        data = packed_bytes(array)
    else:
        data = array.tobytes()
    ctypes.memmove(value.data_ptr(), data, len(data))
    return value


def from_ort(value: Any) -> Any:
    name = NAMES_OF_RAW_TYPES.get(value.element_type())
    if name is None:
        return value.numpy().copy()
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    if PACKED:
        return unpacked_array(data, name, value.shape())
    else:
        return np.frombuffer(data, dtype_named(name)).reshape(value.shape())


def as_matrix(output: Any) -> Any:
    """ZipMap's maps, as rows in the order of their keys."""
    if not (isinstance(output, list) and output and isinstance(output[0], dict)):
        return output
    return np.array([[row[key] for key in sorted(row)] for row in output], np.float32)


def run_session(session: Any, inputs: list[Any]) -> list[Any]:
    session.disable_fallback()
    feed = {port.name: value for port, value in zip(session.get_inputs(), inputs, strict=True)}
    if SEQUENCES:
        feed = {name: value for name, value in feed.items() if value is not None}
    if RAW_BITS:
        if SEQUENCES:
            raise ImportError("onnxruntime's Python API cannot pass sequences beside these types")
        feed = {name: to_ort(value) for name, value in feed.items()}
        return [from_ort(value) for value in session.run_with_ort_values(None, feed)]
    else:
        if MAPS:
            return [as_matrix(output) for output in session.run(None, feed)]
        else:
            return session.run(None, feed)
