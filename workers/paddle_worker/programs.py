"""Runs the user's own Paddle program: eagerly, as a static graph, or on Paddle Inference."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from emitted import placement_on
from own_programs import PureProgram, refuse_unseeded, split
from ulpine_worker import BadOption, Job, Value, threads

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
        self.counts, self.plans = [len(job.inputs)], job.program["plans"]
        self.weights: list[Any] = []
        if self.mode == "inference" and any(plan["wanted"] for plan in self.plans):
            raise BadOption("Paddle Inference gives no gradients: call eval() on the layer")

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

    def built(self, call: Any, tensors: list[Any], plan: Any) -> Callable[[list[Any]], list[Any]]:
        if self.mode == "eager":
            return lambda given: [*call.outputs(given).values()]
        if self.mode == "static":
            return call.static()
        with tempfile.TemporaryDirectory() as folder:
            call.save(Path(folder, "model"), tensors)
            predict = self.predictor(str(Path(folder, "model.json")))

        def with_eager_writes(given: list[Any]) -> list[Any]:
            results = predict([x.clone() for x in given])
            call.outputs(given)
            return results

        return with_eager_writes if plan["written"] else predict

    def load(self, inputs: list[Value]) -> list[Any]:
        """Gives the inputs as tensors."""
        import paddle
        from ulpine._paddle import observing, program

        job, tensors = self.job.program, [*map(program.to_tensor, inputs)]
        if job.get("is_saved"):
            layer = program.load_saved(job["file"])
            self.calls = [lambda given: [x for _, x in observing.tensors_in("", layer(*given))]]
            self.calls = [self.predictor(job["file"])] if self.mode == "inference" else self.calls
            return tensors
        # Each device draws other weights from a seed, so they are drawn where the tracer does.
        paddle.set_device("cpu")
        calls = program.load(job)
        if "checksum" in job and program.checksum(calls) != job["checksum"]:
            refuse_unseeded()
        paddle.set_device(self.device)
        self.weights = [*observing.weights_of(calls[0].f).values()]
        if self.device != "cpu":
            for tensor in self.weights:
                tensor._to(self.device)
        self.counts = [len(call.inputs()) for call in calls]
        if self.device == "cpu" and self.mode != "inference" and len(calls) == 1:
            # The program's own have their strides, and share memory.
            for place, own in enumerate(calls[0].inputs().values()):
                if program.to_numpy(own).tobytes() == inputs[place].tobytes():
                    tensors[place] = own
        self.calls = [*map(self.built, calls, split(tensors, self.counts), self.plans)]
        paddle.seed(job["seed"] % 2**63)  # so that a run with inner values draws the same
        return tensors

    def results(self, tensors: list[Any]) -> list[Any]:
        import paddle
        from ulpine._paddle.observing import observed

        results: list[Any] = []
        for call, given, plan in zip(
            self.calls, split(tensors, self.counts), self.plans, strict=True
        ):
            seen = observed(partial(call, given), given + self.weights, plan)
            # A later call may write to what an earlier one gave.
            results += [x.clone() for x in seen] if len(self.calls) > 1 else seen
        if self.device != "cpu":
            paddle.device.synchronize()
        return results

    def make_calls(self, inputs: list[Value]) -> tuple[list[Value], list[Value]]:
        from ulpine._paddle.program import to_numpy

        tensors, watches = self.load(inputs), self.job.program["watches"]
        outputs = [*map(to_numpy, self.results(tensors))]
        return outputs, [
            to_numpy(x) if watches and place not in plan["written"] else None
            for given, plan in zip(split(tensors, self.counts), self.plans, strict=True)
            for place, x in enumerate(given)
        ]

    def timed_call(self, inputs: list[Value]) -> Callable[[], object]:
        tensors = self.load(inputs)
        self.results(tensors)  # a static graph is built by its first call
        return lambda: self.results(tensors)

    def dump_ir(self) -> dict[str, str | bytes]:
        return {"steps.txt": "\n".join(OPTIONAL_PASSES)} if self.mode == "inference" else {}


def spell_run(options: dict[str, list[str]]) -> list[str]:
    """Lines that make a function `call` from `f`, `args` and `kwargs`."""
    mode = mode_of(options)
    (device,) = options.get("device", ["cpu"])
    kind, _, index = device.partition(":")
    enable = "enable_use_gpu(0" if kind == "gpu" else f"enable_custom_device({kind!r}"
    lines = [f"paddle.set_device({device!r})", "paddle.set_grad_enabled(False)"]
    compiled = "paddle.jit.to_static(f, full_graph=True)"
    if mode != "inference":
        return [*lines, f"call = lambda: {'f' if mode == 'eager' else compiled}(*args, **kwargs)"]
    return [
        *lines,
        "import os, tempfile",
        'path = tempfile.mkdtemp() + "/model"',
        "specs = [paddle.static.InputSpec(x.shape, x.dtype) for x in args]",
        f"paddle.jit.save({compiled}, path, input_spec=specs, skip_prune_program=True)",
        'weights = path + ".pdiparams" if os.path.exists(path + ".pdiparams") else ""',
        'config = paddle.inference.Config(path + ".json", weights)',
        *[f"config.{enable}, {int(index or 0)})"] * (kind != "cpu"),
        *(f"config.delete_pass({name!r})" for name in skipped(options)),
        "call = lambda: paddle.inference.create_predictor(config).run(list(args))",
    ]
