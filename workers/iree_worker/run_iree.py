"""How the worker and repro.py run a model on IREE."""

import io
import itertools
import re
import signal
import subprocess
from typing import Any

import iree.runtime as rt
import numpy as np
import onnx
import onnx.version_converter
from iree.compiler.extras import onnx_importer
from iree.compiler.ir import Context
from iree.compiler.tools.binaries import find_tool

from fixed_shapes import load_model
from ulpine_repro.arrays import dtype_named, name_of_type
from ulpine_worker import BadOption, Crashed, Unsupported, says_it_lacks
from vulkan_device import find_vulkan

LEAST_OPSET = 17  # IREE lacks the older forms of many operators
# IREE's other ways of saying that it lacks something.
GAPS = re.compile(
    r"failed to legalize operation '(torch\.|(stable|c)hlo\.|arith\.(ext|trunc)f'.*f8E)"
    r"|Unknown ONNX tensor element type|missing onnx opset version|undefined symbol"
    # Shaders have no float8, and no functions in float64.
    r"|'spirv\.(GL\.\w+|FConvert)' op (operand|result) #\d+ must be"
)
MISUSE = re.compile(
    r".*(Unknown command line arg|for the --\S+ option|not a recognized processor"
    r"|Unknown (ROCM|Vulkan) target).*"
)

ELEMENT_TYPES = {
    "bool": "BOOL_8",
    "bfloat16": "BFLOAT_16",
    "float8_e4m3fn": "FLOAT_8_E4M3_FN",
    "float8_e4m3fnuz": "FLOAT_8_E4M3_FNUZ",
    "float8_e5m2": "FLOAT_8_E5M2",
    "float8_e5m2fnuz": "FLOAT_8_E5M2_FNUZ",
    "float8_e8m0fnu": "FLOAT_8_E8M0_FNU",
    **{f"float{bits}": f"FLOAT_{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"SINT_{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"UINT_{bits}" for bits in (8, 16, 32, 64)},
}


def is_a_gap(error: Exception) -> bool:
    return GAPS.search(str(error)) is not None or says_it_lacks(str(error))


def element_type(dtype: str) -> Any:
    found = getattr(rt.HalElementType, ELEMENT_TYPES.get(dtype, ""), None)
    if found is None:
        raise Unsupported(f"IREE's Python runtime cannot pass {dtype}")
    return found


def upgraded(model: Any) -> Any:
    """None unless the model is older than IREE asks for, and ONNX can convert it."""
    if not any(o.domain in ("", "ai.onnx") and o.version < LEAST_OPSET for o in model.opset_import):
        return None
    try:
        newer = onnx.version_converter.convert_version(model, LEAST_OPSET)
    except (RuntimeError, onnx.version_converter.ConvertError):
        return None
    # Converting a Scan of opset 8 drops the batch axis from the model's inputs.
    same_inputs = [v.type for v in newer.graph.input] == [v.type for v in model.graph.input]
    return newer if same_inputs else None


def import_model(model: Any) -> tuple[bytes, str]:
    """MLIR, as bytecode and as text without the weights."""
    info = onnx_importer.ModelInfo(onnx.shape_inference.infer_shapes(model, data_prop=True))
    module = info.create_module(context=Context()).operation
    onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
    module.verify()
    bytecode = io.BytesIO()
    module.write_bytecode(bytecode)
    return bytecode.getvalue(), module.get_asm(large_resource_limit=64)


def run_compiler(arguments: list[str], source: bytes = b"", timeout: float | None = None) -> bytes:
    done = subprocess.run(
        [find_tool("iree-compile"), *arguments], input=source, capture_output=True, timeout=timeout
    )
    printed = done.stderr.decode(errors="replace")
    if misuse := MISUSE.search(printed):
        raise BadOption(misuse[0])
    if done.returncode == 0:
        return done.stdout
    errors = re.findall(r'error: (?:loc\(""\): )?(.*)', printed)
    message = "\n".join(line[:500] for line in errors[:3]) or printed[:1000]
    print(printed[:4000], flush=True)
    if done.returncode < 0:
        raise Crashed(
            f"iree-compile was killed by {signal.Signals(-done.returncode).name}: {message}"
        )
    raise RuntimeError(message)


def compile_model(model: Any, flags: list[str], timeout: float | None) -> tuple[bytes, str]:
    """The binary, and the MLIR that it was made from."""
    source, text = import_model(model)
    # Only then: the importer brings float64 of its own into some models, which fail if it stays.
    if ",f64>" in text and not any("demote-f64-to-f32" in flag for flag in flags):
        flags = ["--iree-input-demote-f64-to-f32=false", *flags]
    return run_compiler(["-", "--iree-input-type=onnx", *flags], source, timeout), text


def entry_point(module: Any, name: str) -> Any:
    names = [n for n in module.function_names if not n.startswith("__") and "$" not in n]
    name = name or (names[0] if len(names) == 1 else "main")
    if name not in module.function_names:
        raise BadOption(f"the module has no function {name}, only {', '.join(names)}")
    return module.lookup_function(name)


class LoadedModule:
    def __init__(self, binary: bytes, device: str, function: str, output_types: list[Any]) -> None:
        config = rt.Config(device=rt.get_device(device, cache=not device.startswith("vulkan")))
        self.device = config.device
        self.module = rt.VmModule.copy_buffer(config.vm_instance, binary)
        self.context = rt.VmContext(config.vm_instance, [*config.default_vm_modules, self.module])
        self.function = entry_point(self.module, function)
        self.output_types = output_types

    def timed_call(self, inputs: list[Any]) -> Any:
        buffers = [
            self.device.allocator.allocate_buffer_copy(
                rt.MemoryType.DEVICE_LOCAL,
                rt.BufferUsage.DEFAULT,
                self.device,
                array.view(f"u{array.itemsize}"),
                element_type(name_of_type(array)),
            )
            for array in inputs
        ]

        def as_list(references: list[Any]) -> Any:
            items = rt.VmVariantList(len(references))
            for reference in references:
                items.push_ref(reference)
            return items

        def invoke(arguments: Any = as_list(buffers)) -> Any:  # noqa: B008  (made once)
            results = rt.VmVariantList(len(self.output_types))
            self.context.invoke(self.function, arguments, results)
            return results

        if self.function.reflection.get("iree.abi.model") != "coarse-fences":
            return invoke
        semaphore, steps = self.device.create_semaphore(0), itertools.count(1)

        def invoke_and_wait() -> Any:
            done = rt.HalFence.create_at(semaphore, next(steps))
            results = invoke(as_list([*buffers, rt.HalFence(0), done]))
            done.wait()
            return results

        return invoke_and_wait

    def run(self, inputs: list[Any]) -> list[Any]:
        results = self.timed_call(inputs)()
        views = [results.get_as_object(i, rt.HalBufferView) for i in range(len(results))]
        declared = dict(enumerate(self.output_types))
        return [self.to_array(view, declared.get(i) or "") for i, view in enumerate(views)]

    def to_array(self, view: Any, declared: str) -> Any:
        code = int(view.element_type)
        named = (n for n, t in ELEMENT_TYPES.items() if getattr(rt.HalElementType, t, 0) == code)
        bits = code & 0xFF
        # IREE's integers have no sign: that comes from the model.
        sign = "u" if declared.startswith("uint") else ""
        dtype = dtype_named(next(named, f"{sign}int{bits}"))
        if 0 in view.shape:
            return np.empty(view.shape, dtype)
        raw_type = getattr(rt.HalElementType, f"UINT_{bits}")
        raw = rt.HalBufferView(self.readable(view.get_buffer()), view.shape, raw_type)
        return np.array(rt.DeviceArray(self.device, raw).to_host()).view(dtype)

    def readable(self, buffer: Any) -> Any:
        """to_host() would hand the device numpy's memory, which is not aligned as Vulkan asks."""
        mappable = int(rt.BufferUsage.MAPPING_SCOPED)
        visible = int(rt.MemoryType.HOST_VISIBLE)
        if buffer.allowed_usage() & mappable and buffer.memory_type() & visible == visible:
            return buffer
        copy = self.device.allocator.allocate_buffer(
            int(rt.MemoryType.HOST_LOCAL | rt.MemoryType.DEVICE_VISIBLE),
            int(rt.BufferUsage.TRANSFER_TARGET) | mappable,
            buffer.byte_length(),
        )
        semaphore = self.device.create_semaphore(0)
        self.device.queue_copy(buffer, copy, [(semaphore, 0)], [(semaphore, 1)])
        rt.HalFence.create_at(semaphore, 1).wait()
        return copy


class Iree(LoadedModule):
    def __init__(
        self,
        file: str,
        shapes: dict[str, Any],
        flags: list[str],
        upgrade: bool,
        timeout: float | None,
        **settings: Any,
    ) -> None:
        model = load_model(file, shapes)
        model.graph.name = "main"
        try:
            binary, self.mlir = compile_model(model, flags, timeout)
        except RuntimeError as error:
            # Only when needed, as a slip of the converter would be blamed on IREE.
            if not (upgrade and is_a_gap(error)) or (model := upgraded(model)) is None:
                raise
            binary, self.mlir = compile_model(model, flags, timeout)
        self.load(binary, **settings)

    def load(self, binary: bytes, **settings: Any) -> None:
        super().__init__(binary, **settings)


def vulkan_uri(device: str) -> str:
    """For a bare "vulkan", IREE would take a software device that is listed before a GPU."""
    wanted = find_vulkan()[1][0][0]
    if device != "vulkan":
        return device
    listed = rt.get_driver("vulkan").query_available_devices()
    paths = [each["path"] for each in listed if each["name"].startswith(wanted)]
    return f"vulkan://{paths[0]}" if paths else device


class IreeOnVulkan(Iree):
    def load(self, binary: bytes, **settings: Any) -> None:
        settings["device"] = vulkan_uri(settings["device"])
        self.binary, self.settings = binary, settings
        # Buffers do not keep their device open, so this must outlive them.
        self.opened: Any = None

    def open(self) -> Any:
        self.opened = self.opened or LoadedModule(self.binary, **self.settings)
        return self.opened

    def timed_call(self, inputs: list[Any]) -> Any:
        return self.open().timed_call(inputs)

    def run(self, inputs: list[Any]) -> list[Any]:
        outputs = self.open().run(inputs)
        # On lavapipe, two threads of an open device spin without end.
        if any(is_software for _, is_software in find_vulkan()[1]):
            self.opened = None
        return outputs
