"""As workers/iree_worker.py does."""

import io
import re
import subprocess
from typing import Any

import iree.runtime as rt
import numpy as np
import onnx
import onnx.version_converter
from iree.compiler.extras import onnx_importer
from iree.compiler.ir import Context
from iree.compiler.tools.binaries import find_tool

from script_case import FOLDER, TIMEOUT
from switches import OLD_OPSET
from tensors import dtype_named, name_of_type

FLAGS: list[str] = []
DEVICE = "local-sync"
INPUT_NAMES: list[str] = []
OUTPUT_TYPES: list[str] = []
ELEMENT_TYPES: dict[str, Any] = {}
# How IREE says that it lacks the older form of an operator.
LACKS = "failed to legalize operation 'torch|missing onnx opset|[Uu]nsupported|not support|nimplem"


def load_model(inputs: list[Any]) -> Any:
    """With the inputs' own shapes, and without initializers among the inputs."""
    source = onnx.load(FOLDER / "model.onnx")
    types = {value.name: value.type.tensor_type.elem_type for value in source.graph.input}
    del source.graph.input[:]
    for name, array in zip(INPUT_NAMES, inputs, strict=True):
        source.graph.input.append(
            onnx.helper.make_tensor_value_info(name, types[name], array.shape)
        )
    source.ir_version = max(source.ir_version, 4)
    source.graph.name = "main"
    return source


def compile_model(source: Any) -> bytes:
    info = onnx_importer.ModelInfo(onnx.shape_inference.infer_shapes(source, data_prop=True))
    module = info.create_module(context=Context()).operation
    onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
    module.verify()
    bytecode = io.BytesIO()
    module.write_bytecode(bytecode)
    command = [find_tool("iree-compile"), "-", "--iree-input-type=onnx"]
    if ",f64>" in module.get_asm(large_resource_limit=64):
        command.append("--iree-input-demote-f64-to-f32=false")
    done = subprocess.run(
        command + FLAGS, input=bytecode.getvalue(), capture_output=True, timeout=TIMEOUT
    )
    if done.returncode != 0:
        printed = done.stderr.decode(errors="replace")
        raise RuntimeError(f"iree-compile ended with {done.returncode}: {printed}")
    return done.stdout


def from_iree(view: Any, declared: str, device: Any) -> Any:
    code = int(view.element_type)
    bits = code & 0xFF
    sign = "u" if declared.startswith("uint") else ""  # IREE's integers have none
    names = [name for name, known in ELEMENT_TYPES.items() if known == code]
    dtype = dtype_named(names[0] if names else f"{sign}int{bits}")
    if 0 in view.shape:
        return np.empty(view.shape, dtype)
    raw_type = getattr(rt.HalElementType, f"UINT_{bits}")
    raw = rt.HalBufferView(view.get_buffer(), view.shape, raw_type)
    return np.array(rt.DeviceArray(device, raw).to_host()).view(dtype)


def run(inputs: list[Any]) -> list[Any]:
    source = load_model(inputs)
    if OLD_OPSET:
        try:
            binary = compile_model(source)
        except RuntimeError as error:
            if not re.search(LACKS, str(error)):
                raise
            binary = compile_model(onnx.version_converter.convert_version(source, 17))
    else:
        binary = compile_model(source)

    device = rt.get_device(DEVICE)
    config = rt.Config(device=device)
    module = rt.VmModule.copy_buffer(config.vm_instance, binary)
    context = rt.VmContext(config.vm_instance, [*config.default_vm_modules, module])
    arguments, results = rt.VmVariantList(len(inputs)), rt.VmVariantList(len(OUTPUT_TYPES))
    for array in inputs:
        buffer = device.allocator.allocate_buffer_copy(
            rt.MemoryType.DEVICE_LOCAL,
            rt.BufferUsage.DEFAULT,
            device,
            array.view(f"u{array.itemsize}"),
            ELEMENT_TYPES[name_of_type(array)],
        )
        arguments.push_ref(buffer)
    context.invoke(module.lookup_function("main"), arguments, results)
    return [
        from_iree(results.get_as_object(i, rt.HalBufferView), declared, device)
        for i, declared in enumerate(OUTPUT_TYPES)
    ]
