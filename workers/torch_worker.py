"""PyTorch in eager mode."""

from __future__ import annotations

from typing import Any

from emitted import Call, EmittedBackend, EmittedProgram
from ulpine_worker import BadOption, Description, Job, Option, Value, numpy_dtype, serve, threads

OPTIONS = [
    Option("device", "where it runs, such as cuda:0", "cpu"),
    Option("precision", "of float32 products and convolutions", "f32", ["f32", "tf32", "bf16"]),
    Option("onednn", "whether oneDNN's kernels are used", "on", ["on", "off"]),
]


def configure(job: Job) -> Any:
    """Applies the options to the process, and gives the device."""
    import torch

    try:
        device = torch.device(job.option("device"))
        torch.empty(1, device=device).cpu()
    except Exception as error:
        raise BadOption(f"PyTorch cannot use device={job.option('device')}: {error}") from error
    # Setting even "cpu" would put a mode between every call and its kernel.
    torch.set_default_device(None if device.type == "cpu" else device)
    precision = job.option("precision")
    torch.backends.mkldnn.enabled = job.option("onednn") == "on"
    torch.backends.cudnn.allow_tf32 = precision != "f32"
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    levels = {"f32": "highest", "tf32": "high", "bf16": "medium"}
    torch.set_float32_matmul_precision(levels[precision])
    return device


class TorchProgram(EmittedProgram):
    def __init__(self, job: Job) -> None:
        self.device = configure(job)
        super().__init__(job)

    def to_tensor(self, array: Value) -> Any:
        import torch

        if array.dtype.name == "bfloat16":
            return torch.from_numpy(array.view("int16")).view(torch.bfloat16).to(self.device)
        return torch.from_numpy(array).to(self.device)

    def to_array(self, tensor: Any) -> Value:
        import torch

        if tensor.dtype == torch.bfloat16:
            return tensor.view(torch.int16).numpy(force=True).view(numpy_dtype("bfloat16"))
        return tensor.numpy(force=True)

    def finished(self, function: Any) -> Call:
        import torch

        def call(tensors: list[Any]) -> Any:
            outputs = function(*tensors)
            if self.device.type != "cpu":
                torch.get_device_module(self.device).synchronize(self.device)
            return outputs

        return call

    def build(self, arguments: list[Any]) -> Call:
        return self.finished(self.model)


class Torch(EmittedBackend):
    program: type[EmittedProgram] = TorchProgram
    refusals = (
        "not implemented for",
        "does not support bool",
        "Promotion for uint16, uint32, uint64 types is not supported",
        "ZeroDivisionError",
    )

    def describe(self) -> Description:
        import torch

        torch.set_num_threads(threads())
        torch.set_grad_enabled(False)
        return Description("torch", str(torch.__version__), OPTIONS)


if __name__ == "__main__":
    serve(Torch())
