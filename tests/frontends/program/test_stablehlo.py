"""JAX functions and StableHLO modules on the command line. tests/python has the lowerings."""

import subprocess
import textwrap

import numpy as np
import pytest
from support import EXAMPLES, assert_refused, backend_python, check, load_numbered, save, ulpine

MODULE = """
func.func @scale(%x: tensor<?x3xf32>, %n: tensor<i4>) -> (tensor<?x3xf32>, tensor<i4>) {
  %0 = stablehlo.multiply %x, %x : tensor<?x3xf32>
  %1 = stablehlo.add %n, %n : tensor<i4>
  return %0, %1 : tensor<?x3xf32>, tensor<i4>
}"""


@pytest.fixture
def write(tmp_path, need_backend):
    need_backend("xla")

    def to_file(name, text):
        (tmp_path / name).write_text(textwrap.dedent(text))
        return tmp_path / name

    return to_file


def test_a_live_fault_of_xla_reduces_to_a_few_lines_of_jax(write, tmp_path):
    outcome = ulpine("reduce", EXAMPLES / "shift-rows.py", "-o", tmp_path / "bug", "--json")
    assert outcome.code == 1, outcome
    assert outcome.json["passes"] and outcome.json["suspect"]["node"].startswith("shift-rows.py:")
    program = (tmp_path / "bug/program.py").read_text()
    assert len(program.splitlines()) <= 20 and "lax." in program and "tanh" not in program
    done = subprocess.run([backend_python("xla"), tmp_path / "bug/repro.py"], capture_output=True)
    assert done.returncode == 1 and b"AssertionError" in done.stderr


def test_calls_gradients_donation_and_inner_values(write, need_backend):
    need_backend("iree")
    file = write("user.py", """
        import jax, jax.numpy as jnp

        def loss(weights, x, power):
            return (jnp.tanh(x @ weights["w"]) ** power).sum()

        f = jax.jit(jax.grad(loss), static_argnums=2, donate_argnums=0)

        def inputs():
            x = jax.random.normal(jax.random.key(0), (5, 5))
            return [({"w": x / 3}, x, 2), ({"w": x.T / 3}, x[:2], 3)]
    """)  # fmt: skip
    results = check(file, "-b", "xla", "-b", "iree").results
    assert [result["verdict"] for result in results] == ["ok", "ok"]
    names = [output["name"] for output in results[0]["outputs"]]
    assert names == ["call 1: output['w']", "call 2: output['w']"]


def test_a_function_of_four_devices(write):
    file = write("mesh.py", """
        import jax, numpy as np
        from jax import lax
        from jax.sharding import PartitionSpec as P

        jax.config.update("jax_num_cpu_devices", 4)
        mesh = jax.sharding.Mesh(np.reshape(jax.devices(), (2, 2)), ("a", "b"))

        @jax.shard_map(mesh=mesh, in_specs=(P("a", "b"), P("b")), out_specs=P(("b", "a")))
        def f(x, w):
            y = lax.psum(x @ w, "b") + lax.axis_index("a") - lax.axis_index("b")
            y = lax.ppermute(lax.all_gather(y, "a", axis=1, tiled=True), "a", [(0, 1)])
            x = lax.all_to_all(x, "b", 0, 1, tiled=True)
            return y, lax.psum_scatter(x, "a", tiled=True)

        def inputs():
            return np.random.randn(8, 6), np.random.randn(6, 5)
    """)  # fmt: skip
    result = check(file).result
    assert (result["verdict"], result["notes"]) == ("ok", [])
    assert [output["undecided"] for output in result["outputs"]] == [0, 0]


def test_a_module_takes_inputs_that_fix_its_shapes(write, tmp_path):
    x = np.arange(6, dtype="float32").reshape(2, 3)
    given = ["--input", save(tmp_path / "x.npy", x), "--input", "arg1=i4=5"]
    outcome = ulpine("run", write("m.mlir", MODULE), *given, "-o", tmp_path / "out")
    assert outcome.code == 0, outcome
    squares, doubled, *_ = load_numbered(tmp_path / "out")
    assert squares.tolist() == (x * x).tolist() and doubled.view("uint8") & 15 == 10


def test_what_cannot_be_judged_is_named(write):
    broken = write("broken.mlir", MODULE.replace("multiply", "times"))
    call = "stablehlo.custom_call @mine(%n) : (tensor<i4>) -> tensor<i4>"
    custom = write("custom.mlir", MODULE.replace("stablehlo.add %n, %n : tensor<i4>", call))
    outcome = ulpine("check", broken, custom)
    assert_refused(outcome, "broken.mlir", "line 3", "stablehlo.times", "custom.mlir:4", "mine")
    assert_refused(ulpine("check", custom, "-b", "ort"), "runs only on xla and iree")
