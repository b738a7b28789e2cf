"""Trained PyTorch models, each with what torch.onnx.export needs to know about it."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

BATCH = {0: "batch"}
BATCH_AND_SEQUENCE = {0: "batch", 1: "sequence"}


@dataclass(frozen=True)
class Exportable:
    module: torch.nn.Module
    inputs: dict[str, torch.Tensor]  # examples; a size of 1 would be taken for a constant
    dynamic_axes: list[dict[int, str]]  # for each input
    output: str
    optimize: bool = True


class OneOutput(torch.nn.Module):
    """Gives a Transformers model positional inputs, and one tensor as its result."""

    def __init__(self, model: torch.nn.Module, inputs: list[str], output: str) -> None:
        super().__init__()
        self.model, self.inputs, self.output = model, inputs, output

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.inputs, tensors, strict=True)))[self.output]


def export(model: Exportable, path: Path) -> None:
    # Keyed by tensor, so that the same code serves named arguments and *tensors.
    examples = tuple(model.inputs.values())
    shapes = torch.export.ShapesCollection()
    dims = {name: torch.export.Dim(name) for axes in model.dynamic_axes for name in axes.values()}
    for example, axes in zip(examples, model.dynamic_axes, strict=True):
        shapes[example] = {axis: dims[name] for axis, name in axes.items()}
    torch.onnx.export(
        model.module.eval(),
        examples,
        path,
        input_names=list(model.inputs),
        output_names=[model.output],
        dynamic_shapes=shapes.dynamic_shapes(model.module, examples),
        optimize=model.optimize,
        external_data=False,
        verbose=False,
    )


def resnet(repository: str) -> Exportable:
    import timm

    module = timm.create_model(f"hf-hub:{repository}", pretrained=True)
    return Exportable(module, {"pixels": torch.zeros(2, 3, 224, 224)}, [BATCH], "logits")


def unfolded_resnet(repository: str) -> Exportable:
    """Keeps BatchNormalization, which the exporter's optimiser folds into the convolutions."""
    return replace(resnet(repository), optimize=False)


def from_transformers(
    model: torch.nn.Module, inputs: dict[str, torch.Tensor], axes: list[dict[int, str]], output: str
) -> Exportable:
    model.config.use_cache = False
    return Exportable(OneOutput(model, list(inputs), output), inputs, axes, output)


def tokens() -> torch.Tensor:
    return torch.ones(2, 8, dtype=torch.int64)


def language_model(repository: str) -> Exportable:
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(repository)
    inputs = {"input_ids": tokens(), "attention_mask": tokens()}
    return from_transformers(model, inputs, [BATCH_AND_SEQUENCE] * 2, "logits")


def language_model_in(dtype: torch.dtype, repository: str) -> Exportable:
    """With attention spelled out in nodes."""
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(
        repository, dtype=dtype, attn_implementation="eager"
    )
    inputs = {"input_ids": tokens(), "attention_mask": tokens()}
    return from_transformers(model, inputs, [BATCH_AND_SEQUENCE] * 2, "logits")


float32_language_model = partial(language_model_in, torch.float32)
float16_language_model = partial(language_model_in, torch.float16)
bfloat16_language_model = partial(language_model_in, torch.bfloat16)


def image_classifier(repository: str) -> Exportable:
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained(repository)
    inputs = {"pixel_values": torch.zeros(2, 3, 224, 224)}
    return from_transformers(model, inputs, [BATCH], "logits")


def whisper_encoder(repository: str) -> Exportable:
    from transformers import WhisperModel

    encoder = WhisperModel.from_pretrained(repository).encoder
    inputs = {"input_features": torch.zeros(2, encoder.config.num_mel_bins, 3000)}
    return from_transformers(encoder, inputs, [BATCH], "last_hidden_state")


class WhisperLogits(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.decoder, self.head = model.get_decoder(), model.proj_out

    def forward(self, input_ids: torch.Tensor, audio: torch.Tensor) -> torch.Tensor:
        decoded = self.decoder(input_ids=input_ids, encoder_hidden_states=audio, use_cache=False)
        return self.head(decoded.last_hidden_state)


def whisper_decoder(repository: str) -> Exportable:
    from transformers import WhisperForConditionalGeneration

    model = WhisperForConditionalGeneration.from_pretrained(repository)
    audio = torch.zeros(2, model.config.max_source_positions, model.config.d_model)
    inputs = {"input_ids": tokens(), "encoder_hidden_states": audio}
    return Exportable(WhisperLogits(model), inputs, [BATCH_AND_SEQUENCE, BATCH], "logits")
