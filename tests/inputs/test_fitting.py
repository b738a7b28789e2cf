"""Generated inputs fit the model without flags."""

import pytest
from support import assert_refused, check, load_numbered, ulpine, write_model


def test_a_signal_is_long_enough_for_every_window(tmp_path):
    graph = """g (float[batch,1,samples] x) => (float[batch,1,frames] y)
      <int64[3] long = {1,1,400}, int64[3] short = {1,1,9}> {
      w = ConstantOfShape<value = float[1] {0.01}>(long)  a = Conv<strides=[160]>(x, w)
      v = ConstantOfShape<value = float[1] {0.1}>(short)  b = Conv<strides=[4]>(a, v)
      y = MaxPool<kernel_shape=[3], strides=[3]>(b) }"""
    result = check(write_model(tmp_path / "m.onnxtxt", graph)).result
    assert result["verdict"] == "ok"
    assert result["outputs"][0]["elements"] > 0


BRANCH = """y = If(yes) <
  then_branch = t () => (float[1,1,m] a) { a = MaxPool<kernel_shape=[500]>(x) },
  else_branch = e () => (float[1,1,m] b) { b = Neg(x) }>"""
# Inference knows no shape after a Reshape to one that is computed in floats.
HIDDEN = """sizes = Shape(x)  real = Cast<to=1>(sizes)  whole = Cast<to=7>(real)
            same = Reshape(x, whole)  y = MaxPool<kernel_shape=[500]>(same)"""


@pytest.mark.parametrize("nodes", [BRANCH, HIDDEN])
def test_a_window_that_inference_cannot_see_fits_too(tmp_path, nodes):
    graph = f"g (float[1,1,n] x) => (float[1,1,m] y) <bool yes = {{1}}> {{ {nodes} }}"
    result = check(write_model(tmp_path / "m.onnxtxt", graph)).result
    assert result["verdict"] == "ok"
    assert result["outputs"][0]["elements"] > 0


def test_a_length_that_cannot_fit_is_asked_for(tmp_path):
    graph = "g (float[1,1,n] x) => (float[1,1,m] y) { y = MaxPool<kernel_shape=[900000]>(x) }"
    assert_refused(ulpine("check", write_model(tmp_path / "m.onnxtxt", graph)), "900000", "--dim")


@pytest.mark.parametrize(("batch", "length", "room"), [(1, 5, 12), (2, 5, 7), (2, 1, 8), (1, 1, 7)])
def test_lengths_agree_with_the_cache(tmp_path, batch, length, room):
    tokens, cache = f"float[{batch},{length},32]", f"float[{batch},2,{{}},16]"
    graph = f"""g ({tokens} q, {tokens} k, {tokens} v, {cache.format(7)} keys,
                   {cache.format(7)} values, int32[{batch}] last, int32 total)
      => ({tokens} y, {cache.format(room)} more_keys, {cache.format(room)} more_values) {{
      y, more_keys, more_values = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=2>(
        q, k, v, keys, values, last, total) }}"""
    result = check(write_model(tmp_path / "m.onnxtxt", graph, imports='"com.microsoft" : 1')).result
    assert result["verdict"] == "ok"
    assert result["outputs"][1]["elements"] == batch * 2 * room * 16


def test_lengths_and_positions_go_with_the_tokens_and_the_cache(tmp_path):
    graph = """g (int64[batch,tokens] position_ids, int64[batch] input_lengths,
                  float[batch,past_length,4] cache)
      => (int64[batch,tokens] positions, int64[batch] lengths) {
      positions = Identity(position_ids)  lengths = Identity(input_lengths) }"""
    model, sizes = (
        write_model(tmp_path / "m.onnxtxt", graph),
        ["--dim=tokens=3", "--dim=past_length=9"],
    )
    assert ulpine("run", model, *sizes, "-o", tmp_path / "out").code == 0
    assert [y.tolist() for y in load_numbered(tmp_path / "out")] == [[[9, 10, 11]], [3]]
