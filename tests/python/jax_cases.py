"""The lowering of StableHLO, held to XLA's answers. test_frameworks.py runs this file."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import ulpine
from generating import follows_from_the_seed, unusable_templates
from jax import lax
from ulpine._hlo import in_process, program, spelling, tracer
from ulpine._hlo.generate import JaxGenerator
from ulpine._hlo.sizes import smaller_sizes
from ulpine._tracing.loading import Call
from ulpine._tracing.script import undrawn, with_drawn, without_statements
from ulpine.testing import assert_correct

jax.config.update("jax_optimization_level", "O0")
RNG = np.random.default_rng(0)
X = RNG.standard_normal((4, 6)).astype("float32")
IMAGE = RNG.standard_normal((2, 6, 7, 4)).astype("float32")
WHOLE = np.array([-128, -7, -1, 0, 1, 9, 100, 127], "int8")
PLACES = np.array([3, 0, 3, 9, -8], "int32")


def functions(x):
    return (
        lax.atan2(x, x[::-1]) + lax.cbrt(x) + jnp.exp2(x) + jnp.arcsinh(x) + lax.erf(x),
        jnp.linalg.cholesky(x @ x.T + 2 * np.eye(4)),
        lax.round(jnp.array([0.5, -2.5, 1.2])) + lax.rem(x[0, :3], 0.3),
        jax.nn.gelu(x, approximate=False),
        lax.reduce_precision(x, 4, 3),
        x.astype(jnp.float8_e4m3fn) * 2,
    )


def integers(n):
    u = n.astype("uint32")
    return (
        n * n + n,
        u * u - 7,
        n // 3 + lax.rem(n, jnp.int8(-4)),
        lax.shift_left(n, n[::-1]) ^ lax.shift_right_arithmetic(n, n) | n >> 2,
        lax.shift_right_logical(n, jnp.int8(3)) + lax.population_count(n) + lax.clz(n),
        lax.bitcast_convert_type(n.reshape(2, 4), "int32"),
        n.astype("int4") + n.astype("int4"),
        (n > 0).all() | (n < 0).any(),
    )


def indexing(x, places):
    return (
        x[places],
        x.at[places, 1:4].get(mode="fill", fill_value=2),
        jax.vmap(lambda row, i: lax.dynamic_slice(row, [i], [3]))(x, places[:4]),
        lax.dynamic_update_slice(x, x[:2, :3], places[3:5]),
        x.at[places].add(x[0]) + x.at[1:3, places[:2]].max(0.2) + x.at[places[1]].set(7),
        x.at[places[:2]].apply(jnp.sin),
        lax.pad(x, 1.5, [(-1, 2, 1), (3, -2, 0)]),
    )


def windows(x):
    def pooled(x):
        return lax.reduce_window(x, -np.inf, lax.max, (1, 3, 2, 1), (1, 2, 1, 1), "SAME")

    pads = [(0, 0), (2, -1), (0, 1), (0, 0)]
    return (
        jax.grad(lambda x: (pooled(x) ** 2).sum())(x),
        lax.reduce_window(
            x, 0.0, lax.add, (1, 2, 3, 1), (1,) * 4, pads, (1, 2, 1, 1), (1, 1, 2, 1)
        ),
        lax.cumsum(x, 1, reverse=True) + lax.cummax(x, 2) + lax.cumlogsumexp(x, 3),
    )


def convolutions(x):
    def convolved(x, kernel):
        layouts = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(
            x, kernel, (2, 1), [(1, 0), (-1, 2)], None, (1, 2), layouts, 2
        )

    return jax.value_and_grad(lambda *given: jnp.sin(convolved(*given)).sum(), (0, 1))(
        x, x[:, :3, :2]
    )


def ranks(x):
    ties = jnp.round(x)
    return (
        jnp.sort(x.at[0, 1].set(np.nan), axis=0),
        jnp.argsort(ties.ravel(), descending=True),
        lax.sort((ties, x), num_keys=2),
        jnp.argmax(ties, 1) + jnp.argmin(x),
        lax.top_k(x, 2),
        jnp.max(x.at[2, 2].set(np.nan), 0),
    )


def control(x, places):
    def step(state, row):
        state = lax.switch(places[0] - 2, [jnp.sin, jnp.tanh, jnp.abs], state + row)
        return state, lax.cond(row[0] > 0, jnp.sum, jnp.max, state)

    grown = lax.while_loop(lambda y: jnp.abs(y).sum() < 100, lambda y: y * 1.7, x)
    return grown, jax.value_and_grad(lambda x: lax.scan(step, x[0], x)[1].sum())(x)


def products(x):
    half = x.astype("bfloat16")
    return (
        jnp.einsum("bij,kbi->jbk", x.reshape(2, 2, 6), x.reshape(6, 2, 2)),
        jnp.dot(half, half.T, preferred_element_type="float32"),
        (x * 9).astype("int8") @ (x.T * 9).astype("int8"),
        jax.grad(lambda bias: ((jnp.tile(half, (20, 1)) + bias) ** 3).sum())(half[0]),
    )


def random_numbers(x):
    return x + jax.random.normal(jax.random.key(1), x.shape)


CASES = [
    (functions, X),
    (integers, WHOLE),
    (indexing, X, PLACES),
    (windows, IMAGE),
    (convolutions, IMAGE),
    (ranks, X),
    (control, X, PLACES),
    (products, X),
    (random_numbers, X),
]


def judged(f, args, got):
    return in_process.check_given(f, args, got, {}).results[0]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_each_result_is_decided_and_right(case):
    f, *args = case
    result = judged(f, args, jax.jit(f)(*args))
    assert result.verdict == "ok" and not result.notes, str(result)
    assert [each.undecided for each in result.outputs if each.undecided] == []


@pytest.mark.parametrize("case", [CASES[2], CASES[4], CASES[6]], ids=lambda case: case[0].__name__)
def test_a_module_spelt_in_jax_gives_the_same(case, tmp_path):
    f, *args = case
    if f is indexing:  # jax.lax has no call for a scatter with any region
        f = lambda *given: indexing(*given)[:5] + indexing(*given)[6:]  # noqa: E731
    script, *_ = tracer.function_script(*program.flat_calls(f, [Call(tuple(args))]))
    text, store = spelling.source_of(script.giving(script.results()))
    store.save(tmp_path)
    exec(text, names := {"__file__": tmp_path / "program.py"})
    assert judged(f, args, jax.jit(names["f"])(*names["inputs"]())).verdict == "ok"


def test_a_product_of_floats_may_become_integers_at_either_end():
    def f(x):
        return lax.dot(x, x.T, preferred_element_type="int32")

    whole = X.astype("int32")
    for got in (whole @ whole.T, (X @ X.T).astype("int32")):  # as on a GPU, and on the processor
        assert judged(f, [X], jnp.asarray(got)).verdict == "inconclusive"


def test_the_python_functions_take_a_closure():
    weights = jnp.asarray(X)
    f, x = jax.grad(lambda x: jnp.tanh(x @ weights).sum()), jnp.asarray(X[:, :4])
    assert_correct(f, (x,), f(x))
    with pytest.raises(AssertionError, match="WRONG"):
        assert_correct(f, (x,), f(x) * 1.001)
    (result,) = ulpine.check(f, (x,), inside="always").json["results"]
    assert (result["backend"], result["verdict"]) == ("xla", "ok")
    assert result["inside"]["faithful"]


def test_the_generator_can_use_every_template():
    assert unusable_templates(JaxGenerator) == []
    assert follows_from_the_seed(JaxGenerator)


def test_one_compilation_stands_for_eager_mode_on_a_generated_program():
    maker = tracer.Tracer(None)
    for hasty in (True, False):
        maker.generate(seed=0, strands=1, steps=2, hasty=hasty, device="cpu")
    for x, y in zip(*(known.eager[0] for known in maker.known), strict=True):
        assert x.dtype == y.dtype
        np.testing.assert_allclose(x.astype(float), y.astype(float), rtol=0.02, atol=0.02)


def test_the_initial_value_of_a_reduction_stays_neutral_when_arguments_are_drawn():
    maker = tracer.Tracer(None)
    (call,) = program.flat_calls(lambda x: x.max(1), [Call((jnp.asarray(X),), {})])
    script = tracer.function_script(call)[0]
    constants = {i for i, op in enumerate(script.statements) if op.op == "constant"}
    script = without_statements(script, constants, maker.as_arguments)
    script = with_drawn(script, undrawn(script))
    script = smaller_sizes(script)[0](script)
    assert [float(x) for x in script.arrays() if not x.shape] == [-np.inf]


def test_a_large_array_of_a_closure_is_a_constant():
    weights = jnp.asarray(RNG.standard_normal((6, 100)), "float32")
    assert_correct(lambda x: x @ weights, (jnp.asarray(X),), X @ weights)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_test_for_nan_decides_what_follows(dtype):
    f, x = lambda x: jax.nn.softplus(x * 1.5), jnp.asarray(X, dtype)
    assert [judged(f, (x,), f(x) * gain).verdict for gain in (1, 2)] == ["ok", "wrong"]


def test_zeros_of_both_signs_may_rank_either_way():
    f, x = lambda x: jax.lax.top_k(x, 2), jnp.asarray([[-0.0, 0.0, 1.0], *[[1.0, 2.0, 3.0]] * 9])
    assert judged(f, (x,), f(x)).verdict == "ok"
