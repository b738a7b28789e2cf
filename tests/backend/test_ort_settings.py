"""Session options of ONNX Runtime, and its settings that trade accuracy by default."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import adder, assert_refused, check, ulpine

EXACT = "session.qdq_matmulnbits_accuracy_level=1"


def int4_product(path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21]>
      g (float[4,128] x) => (float[4,32] y) {
        real = DequantizeLinear<axis=0, block_size=32>(codes, scales)  y = MatMul(x, real) }""")
    rng = np.random.default_rng(0)
    codes = rng.integers(-8, 8, (128, 32)).astype(ml_dtypes.int4)
    scales = rng.uniform(0.01, 0.02, (4, 32)).astype(np.float32)
    for name, value in {"codes": codes, "scales": scales}.items():
        model.graph.initializer.append(numpy_helper.from_array(value, name))
    onnx.save(model, path)
    return path


def test_a_default_that_trades_accuracy_is_the_cause_and_can_be_turned_off(tmp_path):
    model = int4_product(tmp_path / "m.onnx")
    result = check(model).result
    assert result["verdict"] == "wrong"
    assert f"-b ort:config={EXACT} turns that off" in result["cause"]
    assert check(model, "-b", f"ort:config={EXACT}+enable_mem_pattern=0").verdicts == ["ok"]


def test_so_is_a_key_of_another_backend(tmp_path, need_backend):
    need_backend("openvino")
    model = int4_product(tmp_path / "m.onnx")
    result = check(model, "-b", "openvino:dynamic_quantization=32").result
    if result["verdict"] == "ok":
        pytest.skip("OpenVINO quantises activations only on a processor with VNNI")
    assert "int8; -b openvino:dynamic_quantization=0 turns that off" in result["cause"]


def test_the_reproducer_has_the_options(tmp_path):
    model, script = int4_product(tmp_path / "m.onnx"), tmp_path / "bug/repro.py"
    spec = "ort:config=session.qdq_matmulnbits_accuracy_level=4+execution_mode=0"
    assert ulpine("reduce", model, "-b", spec, "-o", script.parent).code == 1
    assert subprocess.run([sys.executable, script], capture_output=True).returncode == 1
    script.write_text(script.read_text().replace("accuracy_level=4", "accuracy_level=1"))
    assert subprocess.run([sys.executable, script], capture_output=True).returncode == 0


def test_what_is_no_option_is_refused(tmp_path):
    for entry, word in [("fast", "KEY=VALUE"), ("fast=1", "fast"), ("execution_mode=2", "0 or 1")]:
        assert_refused(ulpine("check", adder(tmp_path), "-b", f"ort:config={entry}"), word)


def test_another_release_in_the_users_environment_is_pointed_out(tmp_path):
    def said_with(release):
        (
            tmp_path / release / f"lib/python3.12/site-packages/onnxruntime-{release}.dist-info"
        ).mkdir(parents=True)
        python = tmp_path / release / "bin/python"
        return ulpine("check", adder(tmp_path), env={"ULPINE_PYTHON": python}).stderr

    assert f"has 1.17.3; -b ort:python={tmp_path}/1.17.3/bin/python" in said_with("1.17.3")
    assert said_with(check(adder(tmp_path)).result["version"]) == ""
