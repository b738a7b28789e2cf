"""Runs the user's own Paddle program: eagerly, as a static graph, or on Paddle Inference."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from emitted import placement_on
from own_programs import PureProgram, refuse_unseeded, split
from ulpine_worker import Job, Value, threads

# Those of Paddle Inference on the processor that a valid program can do without. The search names
# the last of several cures, so the one that cures most comes first.
PASSES = """
    onednn_placement_pass batch_norm_act_fuse_pass common_subexpression_elimination_pass
    constant_folding_pass conv2d_bias_bn_onednn_fuse_pass conv2d_bias_fuse_pass
    conv2d_bn_onednn_fuse_pass conv2d_transpose_bias_bn_fuse_pass conv2d_transpose_bias_fuse_pass
    conv2d_transpose_bn_fuse_pass conv3d_bias_fuse_pass conv_activation_mkldnn_fuse_pass
    conv_concat_activation_mkldnn_fuse_pass conv_elementwise_add_onednn_fuse_pass
    depthwise_conv_onednn_pass elementwise_act_onednn_fuse_pass fc_activation_fuse_pass
    fc_onednn_enable_pass inplace_pass matmul_activation_fuse_pass matmul_add_act_fuse_pass
    matmul_elementwise_add_fuse_pass matmul_reshape_add_fuse_pass matmul_scale_fuse_pass
    matmul_transpose_reshape_fuse_pass operator_reshape_onednn_fuse_pass
    operator_scale_onednn_fuse_pass operator_unsqueeze_onednn_fuse_pass
    reshape_transpose_matmul_fuse_pass scale_matmul_fuse_pass self_attention_fuse_pass
    shuffle_channel_detect_pass softplus_activation_fuse_pass squeeze_transpose_onednn_fuse_pass
    transfer_layout_pass
"""
OPTIONAL_PASSES = [f"pass:{name}" for name in PASSES.split()]


def mode_of(options: dict[str, list[str]]) -> str:
    return "inference" if options.get("inference") == ["on"] else options.get("mode", ["eager"])[0]


def skipped(options: dict[str, list[str]]) -> list[str]:
    return [step.removeprefix("pass:") for step in options.get("skip", [])]


class PaddleProgram(PureProgram):
    def __init__(self, job: Job) -> None:
        import paddle

        super().__init__(job, placement_on(job))
        paddle.set_grad_enabled(False)
        self.device, self.mode = job.option("device"), mode_of(job.options)
        self.calls: list[Callable[[list[Any]], list[Any]]] = []
        self.counts = [len(job.inputs)]

    def predictor(self, file: str) -> Callable[[list[Any]], list[Any]]:
        from paddle import inference
        from ulpine._paddle.program import saved_files

        program, weights = saved_files(file)
        config = inference.Config(str(program), str(weights) if weights.exists() else "")
        config.disable_glog_info()
        config.set_cpu_math_library_num_threads(threads())
        kind, _, index = self.device.partition(":")
        if kind == "gpu":
            config.enable_use_gpu(0, int(index or 0))
        elif kind != "cpu":
            config.enable_custom_device(kind, int(index or 0))
        for name in skipped(self.job.options):
            config.delete_pass(name)
        return inference.create_predictor(config).run

    def built(self, call: Any, tensors: list[Any]) -> Callable[[list[Any]], list[Any]]:

        if self.mode == "eager":
            return lambda given: [*call.outputs(given).values()]
        if self.mode == "static":
            return call.static()
        with tempfile.TemporaryDirectory() as folder:
            call.save(Path(folder, "model"), tensors)
            return self.predictor(str(Path(folder, "model.json")))

    def load(self, tensors: list[Any]) -> None:
        import paddle
        from ulpine._paddle import program

        job = self.job.program
        if job.get("is_saved"):
            layer = program.load_saved(job["file"])
            self.calls = [lambda given: [x for _, x in program.tensors_in("", layer(*given))]]
            self.calls = [self.predictor(job["file"])] if self.mode == "inference" else self.calls
            return
        # Each device draws other weights from a seed, so they are drawn where the tracer does.
        paddle.set_device("cpu")
        calls = program.load(job)
        if program.checksum(calls) != job.get("checksum", program.checksum(calls)):
            refuse_unseeded()
        paddle.set_device(self.device)
        if self.device != "cpu":
            for tensor in program.weights_of(calls):
                tensor._to(self.device)
        self.counts = [len(call.inputs()) for call in calls]
        self.calls = [*map(self.built, calls, split(tensors, self.counts))]

    def results(self, tensors: list[Any]) -> list[Any]:
        import paddle

        pairs = zip(self.calls, split(tensors, self.counts), strict=True)
        # A later call may write to what an earlier one gave.
        keep = (lambda x: x.clone()) if len(self.calls) > 1 else (lambda x: x)
        results = [keep(x) for call, given in pairs for x in call(given)]
        if self.device != "cpu":
            paddle.device.synchronize()
        return results

    def make_calls(self, inputs: list[Value]) -> tuple[list[Value], list[Value]]:
        from ulpine._paddle.program import to_numpy, to_tensor

        tensors = [*map(to_tensor, inputs)]
        self.load(tensors)
        return [*map(to_numpy, self.results(tensors))], [None] * len(inputs)

    def timed_call(self, inputs: list[Value]) -> Callable[[], object]:
        from ulpine._paddle.program import to_tensor

        tensors = [*map(to_tensor, inputs)]
        if not self.calls:
            self.load(tensors)
        return lambda: self.results(tensors)

    def dump_ir(self) -> dict[str, str | bytes]:
        return {"steps.txt": "\n".join(OPTIONAL_PASSES)} if self.mode == "inference" else {}


def spell_run(options: dict[str, list[str]]) -> list[str]:
    """Lines that make `outputs` from `f`, `args` and `kwargs`."""
    mode = mode_of(options)
    lines = [f"paddle.set_device({device!r})" for device in options.get("device", [])]
    lines += ["paddle.set_grad_enabled(False)"]
    compiled = "paddle.jit.to_static(f, full_graph=True)"
    if mode != "inference":
        run = f"{'f' if mode == 'eager' else compiled}(*args, **kwargs)"
        return [*lines, f"outputs = paddle.utils.flatten({run})"]
    return [
        *lines,
        "import os, tempfile",
        'path = tempfile.mkdtemp() + "/model"',
        "specs = [paddle.static.InputSpec(x.shape, x.dtype) for x in args]",
        f"paddle.jit.save({compiled}, path, input_spec=specs)",
        'weights = path + ".pdiparams" if os.path.exists(path + ".pdiparams") else ""',
        'config = paddle.inference.Config(path + ".json", weights)',
        *(f"config.delete_pass({name!r})" for name in skipped(options)),
        "outputs = paddle.inference.create_predictor(config).run(list(args))",
    ]
