"""Subgraphs, sequences and optionals, against the same programs in Python."""

import subprocess
import sys

import numpy as np
import pytest
from onnx import parser
from reference.harness import (
    assert_no_false_alarm,
    assert_reference_matches,
    choose,
    draw_cases,
    ints,
    node_case,
    random_array,
    random_axis,
    random_shape,
    roughened,
    run_cases,
    text_case,
)
from support import BINARY, write_model


def floats(shape):
    return f"float{[int(n) for n in shape]}" if len(shape) else "float"


def branch(rng):
    x, taken = random_array(rng, random_shape(rng)), np.bool_(rng.random() < 0.5)
    t = floats(x.shape)
    graph = f"""g (bool c, {t} x) => ({t} y) {{
        y = If (c) <then_branch = a () => ({t} p) {{ p = Neg (x) }},
                    else_branch = b () => ({t} q) {{ q = Add (x, x) }}> }}"""
    return text_case(graph, [taken, x], np.asarray(-x if taken else x + x), choose(rng, 11, 25))


def loop(rng):
    x = random_array(rng, random_shape(rng, 0, 4))
    trips, last, goes = int(rng.integers(5)), int(rng.integers(5)), rng.random() < 0.8
    operands, count = choose(
        rng, ("m, c", min(trips, last + 1) * goes), ('"", c', (last + 1) * goes), ('m, ""', trips)
    )
    t = floats(x.shape)
    graph = f"""g (int64 m, bool c, int64 last, {t} x) => ({t} y, float[] steps) {{
        y, steps = Loop ({operands}, x)
          <body = b (int64 i, bool on, {t} s) => (bool more, {t} n, {t} e) {{
            more = Less (i, last)
            n = Add (s, x)
            e = Neg (s) }}> }}"""
    sums = np.multiply.outer(np.arange(1, count + 2), x.astype(float)).astype(np.float32)
    return text_case(
        graph,
        [ints(trips), np.bool_(goes), ints(last), x],
        (sums[-1], -sums[:-1]),
        choose(rng, 11, 25),
    )


def running_sum(shape):
    t = floats(shape)
    return parser.parse_graph(
        f"b ({t} s, {t} x) => ({t} n, {t} e) {{ n = Add (s, x) e = Neg (n) }}"
    )


def scan(rng):
    shape, length = random_shape(rng, 0, 4, empty=0), int(rng.integers(5))
    start, steps = random_array(rng, shape), random_array(rng, [length, *shape])
    in_axis, out_axis = (random_axis(rng, len(shape) + 1) for _ in range(2))
    reads, writes = choose(rng, 1, -1), choose(rng, 1, -1)
    sums = np.cumsum([start, *steps[::reads]], 0, float).astype(np.float32)
    return node_case(
        "Scan",
        [start, np.moveaxis(steps, 0, in_axis)],
        (sums[-1], np.moveaxis(-sums[1:][::writes], 0, out_axis)),
        choose(rng, 11, 25),
        body=running_sum(shape),
        num_scan_inputs=1,
        scan_input_axes=[in_axis],
        scan_output_axes=[out_axis],
        scan_input_directions=[int(reads < 0)],
        scan_output_directions=[int(writes < 0)],
    )


def batched_scan(rng):
    (batch, length, *shape), reads = random_shape(rng, 2, empty=0), choose(rng, 1, -1)
    start, steps = random_array(rng, [batch, *shape]), random_array(rng, [batch, length, *shape])
    lengths = choose(rng, None, rng.integers(1, length + 1, batch))
    final, scanned = np.zeros_like(start), np.zeros_like(steps)
    for i, own in enumerate([length] * batch if lengths is None else lengths):
        sums = np.cumsum([start[i], *steps[i, :own][::reads]], 0, float)
        final[i], scanned[i, :own] = sums[-1], -sums[1:]
    attributes = {"body": running_sum(shape), "num_scan_inputs": 1, "directions": [int(reads < 0)]}
    return node_case("Scan", [lengths, start, steps], (final, scanned), 8, **attributes)


def some_tensors(rng):
    return [random_array(rng, random_shape(rng, empty=0)) for _ in range(rng.integers(1, 5))]


def sequence_edit(rng):
    items, extra = some_tensors(rng), random_array(rng, random_shape(rng))
    at = random_axis(rng, len(items))
    op, inputs, expected = choose(
        rng,
        ("SequenceEmpty", [], []),
        ("SequenceConstruct", items, items),
        ("SequenceLength", [items], ints(len(items))),
        ("SequenceAt", [items, ints(at)], items[at]),
        ("SequenceInsert", [items, extra], [*items, extra]),
        ("SequenceInsert", [items, extra, ints(at)], [*items[:at], extra, *items[at:]]),
        ("SequenceErase", [items], items[:-1]),
        ("SequenceErase", [items, ints(at)], items[:at] + items[at:][1:]),
        ("Identity", [items], items),
    )
    return node_case(op, inputs, expected)


def sequence_of_parts(rng):
    x, each = random_array(rng, random_shape(rng, 1, empty=0)), int(rng.integers(1, 4))
    axis = random_axis(rng, x.ndim)
    chunks = np.split(x, range(each, x.shape[axis], each), axis)
    entries = [np.asarray(entry) for entry in np.moveaxis(x, axis, 0)]
    op, inputs, expected, attributes = choose(
        rng,
        ("SplitToSequence", [x], entries, {"keepdims": 0}),
        ("SplitToSequence", [x], np.split(x, x.shape[axis], axis), {}),
        ("SplitToSequence", [x, ints(each)], chunks, {}),
        ("SplitToSequence", [x, ints([chunk.shape[axis] for chunk in chunks])], chunks, {}),
        ("ConcatFromSequence", [chunks], x, {}),
        ("ConcatFromSequence", [entries], x, {"new_axis": 1}),
    )
    return node_case(op, inputs, expected, axis=axis, **attributes)


def sequence_map(rng):
    items, shift = some_tensors(rng), random_array(rng, [])
    body = parser.parse_graph(
        "b (float[] x, float d) => (float[] y, float[] z) { y = Add (x, d) z = Neg (x) }"
    )
    expected = ([np.asarray(x + shift) for x in items], [np.asarray(-x) for x in items])
    return node_case("SequenceMap", [items, shift], expected, body=body)


def optional(rng):
    x = random_array(rng, random_shape(rng))
    t = floats(x.shape)
    made, filled = choose(
        rng, ("Optional (x)", True), (f"Optional <type: type_proto = {t}> ()", False)
    )
    graph = f"""g ({t} x) => (bool has, {t} y) {{
        o = {made}
        has = OptionalHasElement (o)
        y = If (has) <then_branch = a () => ({t} p) {{ p = OptionalGetElement (o) }},
                      else_branch = b () => ({t} q) {{ q = Neg (x) }}> }}"""
    return text_case(graph, [x], (np.bool_(filled), x if filled else -x), choose(rng, 16, 18))


GENERATORS = [
    branch,
    loop,
    scan,
    batched_scan,
    sequence_edit,
    sequence_of_parts,
    sequence_map,
    optional,
]


@pytest.mark.parametrize("generator", GENERATORS)
def test_matches_python_and_accepts_onnx_runtime(generator, tmp_path):
    cases = draw_cases(generator, 30)
    assert_reference_matches(cases, tmp_path, rtol=2e-7)
    assert_no_false_alarm(cases + roughened(cases), tmp_path, least_ok=0.4)


def test_sequences_that_grew_from_one_keep_their_own_items(tmp_path):
    graph = """g (float a, float b, float c) => (seq(float) p, seq(float) q, seq(float) r) {
        s = SequenceConstruct (a)
        p = SequenceInsert (s, b)
        q = SequenceInsert (s, c)
        shorter = SequenceErase (p)
        r = SequenceInsert (shorter, a) }"""
    a, b, c = np.float32([1, 2, 3])
    assert_reference_matches([text_case(graph, [a, b, c], ([a, b], [a, c], [a, a]))], tmp_path)


def test_a_long_loop_fills_a_sequence(tmp_path):
    graph = """g (int64 n) => (int64[] y) {
        empty = SequenceEmpty <dtype = 7> ()
        full = Loop (n, "", empty)
          <body = b (int64 i, bool c, seq(int64) s) => (bool d, seq(int64) t) {
            d = Identity (c)
            t = SequenceInsert (s, i) }>
        y = ConcatFromSequence <axis = 0, new_axis = 1> (full) }"""
    assert_reference_matches([text_case(graph, [ints(50_000)], np.arange(50_000))], tmp_path)


def test_loops_share_one_limit(tmp_path):
    idle = "b (int64 i, bool c, float s) => (bool d, float t) { d = Identity (c) t = Identity (s) }"
    endless = f'g (bool go, float x) => (float y) {{ y = Loop ("", go, x) <body = {idle}> }}'
    nested = f"""g (int64 n, float x) => (float y) {{
        y = Loop (n, "", x) <body = outer (int64 j, bool e, float u) => (bool f, float v) {{
            f = Identity (e)
            v = Loop (n, "", u) <body = {idle}> }}> }}"""
    x = np.float32(1)
    cases = [text_case(endless, [np.True_, x]), text_case(nested, [ints(1_000_000), x])]
    for message in run_cases(cases, tmp_path):
        assert "refused" in message and "limit of 1000000 iterations" in message


@pytest.mark.parametrize("given", ["", "[1]"])
def test_a_loop_body_gets_its_counter_and_condition_at_the_rank_that_it_declares(given, tmp_path):
    graph = f"""g (int64 n, bool{given} go) => (int64[] counts, bool[] flags) {{
        counts, flags = Loop (n, go)
          <body = b (int64[1] i, bool[1] c) => (bool[1] d, int64[1] j, bool[2] e) {{
            d = Identity (c)
            j = Identity (i)
            e = Concat <axis = 0> (c, c) }}> }}"""
    expected = ints([[0], [1], [2]]), np.ones([3, 2], bool)
    cases = [text_case(graph, [ints(3), np.ones([1] * bool(given), bool)], expected)]
    assert_reference_matches(cases, tmp_path)
    # ONNX Runtime wants the condition at one rank, inside and out.
    if given:
        assert_no_false_alarm(cases, tmp_path, least_ok=1)


def test_a_long_scan_stays_within_its_memory(tmp_path):
    graph = """g (float[1] s, float[100000,1] x) => (float[1] t, float[100000,1] y) {
      t, y = Scan<num_scan_inputs=1, scan_output_directions=[1],
        body = b (float[1] a, float[1] v) => (float[1] c, float[1] o) {
          c = Neg(a)  o = Tanh(v) }>(s, x) }"""
    command = [BINARY, "check", write_model(tmp_path / "m.onnxtxt", graph), "--max-memory", "300M"]
    # From a small process, as a child's peak begins at its parent's.
    measure = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
    assert int(subprocess.check_output([sys.executable, "-c", measure, *command])) < 300 * 1024
