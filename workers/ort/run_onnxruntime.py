"""How repro.py and unit tests run a model on ONNX Runtime."""

import contextlib
import ctypes
import functools
import os
import sys
from typing import Any

# Or Microsoft's build reports over the network, from its import on.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np  # noqa: E402
import onnxruntime as ort  # noqa: E402

from tensors import dtype_named, name_of_type, packed_bytes, unpacked_array  # noqa: E402
from ulpine_repro.switches import MAPS, PACKED, RAW_BITS, SEQUENCES  # noqa: E402

# The codes of TensorProto.DataType.
ONNX_TYPES: dict[str, int] = {}
# Those of them that numpy lacks.
NAMES_OF_RAW_TYPES: dict[int, str] = {}
# g (float[1] x) => (float[1] y) { y = Identity(x) }, at opset 13.
IDENTITY_MODEL = bytes.fromhex(
    "0807 3a390a120a017812017922084964656e746974793a001201675a0f0a017812"
    "0a0a 08080112040a020801620f0a0179120a0a08080112040a02080142040a00100d"
)


def provider_name(full_name: str) -> str:
    return full_name.removesuffix("ExecutionProvider").lower()


def providers_for(device: str) -> list[tuple[str, dict[str, str]]]:
    """Such as "cpu", "cuda:1" or "TensorRT", in any case."""
    kind, _, index = device.partition(":")
    kind = provider_name(kind)
    known = {provider_name(name): name for name in ort.get_available_providers()}
    if kind not in known:
        raise ImportError(f"this onnxruntime has no {kind} provider, only {', '.join(known)}")
    # pip puts NVIDIA's libraries on no search path.
    if kind in ("cuda", "tensorrt") and hasattr(ort, "preload_dlls"):
        ort.preload_dlls()
    if kind == "tensorrt":
        with contextlib.suppress(ImportError):
            __import__("tensorrt_libs")
    kinds = [kind, "cuda"] if kind == "tensorrt" else [kind]
    return [(known[each], {"device_id": index} if index else {}) for each in kinds]


def allow_tf32(allowed: bool) -> None:
    """NVIDIA's libraries read this once: each value needs a process of its own."""
    if allowed:
        os.environ.pop("NVIDIA_TF32_OVERRIDE", None)
    else:
        os.environ["NVIDIA_TF32_OVERRIDE"] = "0"


def operators_by_provider(session: Any) -> dict[str, list[str]]:
    """Which provider took each node of a session from open_session. Empty before release 1.24."""
    taken: dict[str, list[str]] = {}
    is_webgpu = "webgpu" in map(provider_name, session.get_providers())
    if is_webgpu and int(ort.__version__.split(".")[1]) < 32:  # it leaves out a plug-in's nodes
        return taken
    for part in getattr(session, "get_provider_graph_assignment_info", list)():
        operators = [node.op_type for node in part.get_nodes()]
        taken.setdefault(provider_name(part.ep_name), []).extend(operators)
    return taken


@functools.cache
def working_providers(device: str) -> list[Any]:
    """A provider that fails on the plainest model lacks a library or a device: that is no bug."""
    providers = providers_for(device)
    try:
        probe = ort.InferenceSession(IDENTITY_MODEL, None, providers, enable_fallback=False)
    except Exception as error:
        raise ImportError(f"{providers[0][0]} does not work here: {error}") from error
    if providers[0][0] not in probe.get_providers():
        raise ImportError(f"{providers[0][0]} did not load; onnxruntime's log says why")
    return providers


def open_session(model: Any, options: Any, device: str, **settings: Any) -> Any:
    """Left alone, ONNX Runtime takes the processor where a provider fails to load or to compile."""
    providers = working_providers(device)
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    session = ort.InferenceSession(model, options, providers, enable_fallback=False, **settings)
    for name, operators in operators_by_provider(session).items():
        if name != provider_name(providers[0][0]):
            print(f"note: {name} runs {', '.join(sorted(set(operators)))}", file=sys.stderr)
    return session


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
