"""RNN, GRU and LSTM, against the specification's equations on one sequence at a time."""

import numpy as np
import pytest
from reference.harness import choose, draw_cases, random_array
from reference.numeric import assert_family_holds, rounded_case
from scipy.special import expit

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
USUAL = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
# Each with the number of parameters that it takes.
ACTIVATIONS = {
    "Relu": (0, lambda x: np.maximum(x, 0)),
    "Tanh": (0, np.tanh),
    "Sigmoid": (0, expit),
    "Softsign": (0, lambda x: x / (1 + abs(x))),
    "Softplus": (0, lambda x: np.logaddexp(x, 0)),
    "LeakyRelu": (1, lambda x, a: np.where(x >= 0, x, a * x)),
    "ThresholdedRelu": (1, lambda x, a: np.where(x >= a, x, 0)),
    "Elu": (1, lambda x, a: np.where(x >= 0, x, a * np.expm1(np.minimum(x, 0)))),
    "Affine": (2, lambda x, a, b: a * x + b),
    "ScaledTanh": (2, lambda x, a, b: a * np.tanh(b * x)),
    "HardSigmoid": (2, lambda x, a, b: np.clip(a * x + b, 0, 1)),
}


def step(op, options, functions, x, h, c, w, r, b, p):
    w, r = np.split(w, GATES[op]), np.split(r, GATES[op])
    wb, rb = b.reshape(2, GATES[op], -1)
    sums = [w[k] @ x + wb[k] + r[k] @ h + rb[k] for k in range(GATES[op])]
    f = functions[0]
    if op == "RNN":
        return f(sums[0]), c
    if op == "GRU":
        z, reset = f(sums[0]), f(sums[1])
        linear = options["linear_before_reset"]
        past = reset * (r[2] @ h + rb[2]) if linear else r[2] @ (reset * h) + rb[2]
        return (1 - z) * functions[1](w[2] @ x + wb[2] + past) + z * h, c
    p = np.split(p, 3)
    i = f(sums[0] + p[0] * c)
    c = (1 - i if options["input_forget"] else f(sums[2] + p[2] * c)) * c + i * functions[1](
        sums[3]
    )
    return f(sums[1] + p[1] * c) * functions[2](c), c


def draw_functions(rng, op, directions, options):
    names = USUAL[op] * directions
    if rng.random() < 0.5:
        names = [choose(rng, *ACTIVATIONS) for _ in names]
        # ONNX Runtime's RNN reads past a list of parameters that has none for one direction.
        names = options["activations"] = names[:1] * directions if op == "RNN" else names
    parameters = [rng.choice([0.25, 0.5, 0.75], ACTIVATIONS[name][0]).tolist() for name in names]
    for k, key in enumerate(["activation_alpha", "activation_beta"]):
        options[key] = [values[k] for values in parameters if len(values) > k] or None
    limit = options["clip"] or np.inf
    return [
        lambda x, name=name, values=values: ACTIVATIONS[name][1](np.clip(x, -limit, limit), *values)
        for name, values in zip(names, parameters, strict=True)
    ]


def layer(rng, op):
    steps, batch, features, hidden = (int(n) for n in rng.integers(1, 6, 4))
    direction = choose(rng, "forward", "reverse", "bidirectional")
    count, rows = 1 + (direction == "bidirectional"), GATES[op] * hidden
    options = {"direction": direction, "hidden_size": hidden, "clip": choose(rng, None, None, 1.5)}
    if op != "RNN":
        options["linear_before_reset" if op == "GRU" else "input_forget"] = int(rng.integers(2))
    functions = np.reshape(draw_functions(rng, op, count, options), (count, -1))
    state = [count, batch, hidden]
    shapes = [[steps, batch, features], [count, rows, features], [count, rows, hidden]]
    shapes += [[count, 2 * rows], [0], state, state, [count, 3 * hidden]]
    inputs = [random_array(rng, shape) / 2 for shape in shapes]
    inputs[4] = rng.integers(1, steps + 1, batch, np.int32)
    given = [i < 3 or (rng.random() < 0.6 and (i < 6 or op == "LSTM")) for i in range(8)]
    x, w, r, b, _, h, c, p = (v.astype(float) * g for v, g in zip(inputs, given, strict=True))
    y = np.zeros([steps, *state])
    for d, n in np.ndindex(count, batch):
        times = range(inputs[4][n] if given[4] else steps)
        for t in reversed(times) if d or direction == "reverse" else times:
            operands = x[t, n], h[d, n], c[d, n], w[d], r[d], b[d], p[d]
            h[d, n], c[d, n] = step(op, options, functions[d], *operands)
            y[t, d, n] = h[d, n]
    opset = choose(rng, 7, 14, 22)
    if opset >= 14 and rng.random() < 0.2:
        options["layout"] = 1
        y, h, c = y.transpose(2, 0, 1, 3), h.swapaxes(0, 1), c.swapaxes(0, 1)
        inputs = [v.swapaxes(0, 1) if i in (0, 5, 6) else v for i, v in enumerate(inputs)]
    inputs = [value if g else None for value, g in zip(inputs, given, strict=True)]
    if "Softplus" in options.get("activations", []) and abs(y).max() > 88:
        options["ort_fault"] = "its Softplus overflows"
    return rounded_case(op, inputs, (y, h, c)[: 2 + (op == "LSTM")], opset, **options)


@pytest.mark.parametrize("op", GATES)
def test_recurrent(op, tmp_path):
    assert_family_holds(draw_cases(lambda rng: layer(rng, op), 60), tmp_path)
