"""check --decode, and generated inputs for models with caches."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import assert_refused, check, ulpine, write_model

LAYERS = 4
BACKENDS = Path(__file__).with_name("cache_backends.py")


def backend(name):
    return f"python:class={BACKENDS}:{name},python={sys.executable}"


@pytest.fixture
def decoder(tmp_path):
    """Laid out as onnxruntime-genai's builder does it, with heads of 48."""
    caches = [f"{layer}.{kind}" for layer in range(LAYERS) for kind in ("key", "value")]
    cache = "float[batch_size,1,{}_sequence_length,kv_cache_dim] {}.{}"
    pasts = ", ".join(cache.format("past", '"past_key_values', f'{name}"') for name in caches)
    presents = ", ".join(cache.format("total", '"present', f'{name}"') for name in caches)
    layers = "".join(
        f"""qkv{i} = MatMul(h{i}, w{i})
        a{i}, "present.{i}.key", "present.{i}.value" =
          com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1>(
            qkv{i}, "", "", "past_key_values.{i}.key", "past_key_values.{i}.value", last, total)
        h{i + 1} = com.microsoft.SkipSimplifiedLayerNormalization<epsilon=1e-5>(a{i}, h{i}, gain)
        """
        for i in range(LAYERS)
    )
    model = onnx.parser.parse_model(f"""
      <ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
      g (int64[batch_size,sequence_length] input_ids,
         int64[batch_size,total_sequence_length] attention_mask,
         int64[batch_size,sequence_length] position_ids, {pasts})
        => (float[batch_size,sequence_length,50] logits, {presents})
        <int64[1] ones = {{1}}, int64 one = {{1}}> {{
        seen = ReduceSum(attention_mask, ones)  before = Sub(seen, ones)  last = Cast<to=6>(before)
        sizes = Shape(attention_mask)  length = Gather(sizes, one)  total = Cast<to=6>(length)
        e = Gather(words, input_ids)  p = Gather(places, position_ids)  h0 = Add(e, p)
        {layers}
        logits = MatMul(h{LAYERS}, head) }}""")
    rng = np.random.default_rng(0)
    shapes = {"words": (50, 96), "places": (64, 96), "head": (96, 50), "gain": 96}
    for name, shape in (shapes | {f"w{i}": (96, 192) for i in range(LAYERS)}).items():
        value = rng.standard_normal(shape) / (1 if name in ("words", "places", "gain") else 10)
        model.graph.initializer.append(numpy_helper.from_array(np.float32(value), name))
    onnx.save(model, tmp_path / "decoder.onnx")
    return tmp_path / "decoder.onnx"


def test_generated_caches_fit_and_are_one_line(decoder):
    outcome = ulpine("check", decoder, "--samples", 3)
    assert outcome.code == 0, outcome
    assert "present.*  8 outputs ok" in outcome.stdout
    assert outcome.stdout.count("present") == 1


def test_each_step_continues_the_backends_own(decoder, tmp_path):
    log = tmp_path / "log"
    flags = ["--decode", 3, "--dim", "sequence_length=5", "-b", backend("Logged")]
    outcome = check(decoder, *flags, "--inside=never", env={"STEP_LOG": log})
    assert [(r["step"], r["verdict"]) for r in outcome.results] == [(i, "ok") for i in range(4)]
    steps = [json.loads(line) for line in log.read_text().splitlines()]
    assert steps[0]["past_key_values.0.key"] == [[[]]]
    assert [step["position_ids"] for step in steps] == [[[0, 1, 2, 3, 4]], [[5]], [[6]], [[7]]]
    assert [step["attention_mask"] for step in steps] == [[[1] * n] for n in (5, 6, 7, 8)]
    for before, step in zip(steps, steps[1:], strict=False):
        assert step["input_ids"] == [[before["token"]]]
        assert step["past_key_values.0.key"] == before["present"]


def test_a_batch_decodes_on_two_backends(decoder):
    outcome = check(
        decoder, "--decode", 2, "--dim", "batch_size=2", "-b", "ort", "-b", "ort:opt=none"
    )
    shown = [(r["backend"], r["step"], r["verdict"]) for r in outcome.results]
    assert shown == [(spec, i, "ok") for spec in ("ort", "ort:opt=none") for i in range(3)]


def test_a_stale_cache_is_found_at_its_step_and_node(decoder, tmp_path):
    flags = ["--decode", 8, "-b", backend("GoesStale")]
    outcome = check(decoder, *flags, "-o", tmp_path / "out")
    assert (outcome.code, outcome.verdicts) == (1, ["ok", "ok", "ok", "wrong"])
    last = outcome.results[-1]
    assert (last["step"], last["inside"]["first_wrong"]["node"]) == (3, "a1")
    assert check(last["path"], "--trust").verdicts == ["wrong"]
    assert "this is step 3" in ulpine("check", decoder, *flags).stdout


@pytest.mark.parametrize(
    ("before", "after", "flags"), [("h0", "hn", []), ("a", "b", ["--state=b=a"])]
)
def test_recurrent_state_is_fed_back(tmp_path, before, after, flags):
    graph = f"""g (float[4] x, float[4] {before}) => (float[4] {after}) {{
      {after} = Mul({before}, {before}) }}"""
    model = write_model(tmp_path / "m.onnxtxt", graph)
    outcome = check(model, "--decode", 9, "--input", f"{before}=4xf32=2", *flags)
    # 2^(2^7) is the first power beyond float32.
    assert outcome.verdicts == ["ok"] * 6 + ["overflow"]


def test_bad_uses_are_refused(decoder, tmp_path):
    plain = write_model(
        tmp_path / "m.onnxtxt", "g (float[2] input) => (float[2] output) { output = Neg(input) }"
    )
    assert_refused(ulpine("check", plain, "--decode", 1), "--state OUTPUT=INPUT")
    assert_refused(
        ulpine("check", plain, "--decode", 1, "--state", "outpt=input"), "outpt", "output"
    )
    assert_refused(ulpine("check", plain, "--state", "output=input"), "--decode")
    assert_refused(ulpine("check", decoder, "--decode", 1, "--state", "logits=input_ids"), "int64")
    assert_refused(ulpine("check", decoder, "--decode", 1, "--samples", 2), "--samples")
