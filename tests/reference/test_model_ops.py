"""Rotary embeddings, losses, n-gram counts and random draws."""

import numpy as np
import pytest
from reference.harness import (
    check_cases,
    choose,
    draw_cases,
    node_case,
    random_array,
    run_cases,
)
from reference.numeric import assert_family_holds, onnx_case, rounded_case
from scipy.special import log_softmax


def rotary_embedding(rng):
    batch, heads, length = (int(n) for n in rng.integers(1, 4, 3))
    rotated, indexed = choose(rng, 4, 8), rng.random() < 0.5
    x = random_array(rng, choose(rng, [batch, heads, length, 8], [batch, length, heads * 8]))
    angles = 3 * random_array(rng, [*([9] if indexed else [batch, length]), rotated // 2])
    positions = rng.integers(0, 9, [batch, length]) if indexed else None
    options = {"interleaved": int(rng.integers(2)), "num_heads": heads}
    options["rotary_embedding_dim"] = 4 if rotated == 4 else None
    return onnx_case(
        "RotaryEmbedding", [x, np.cos(angles), np.sin(angles), positions], 23, **options
    )


def loss(rng):
    op = choose(rng, "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
    x = random_array(rng, [5, 4, *rng.integers(1, 4, rng.integers(0, 4))])
    labels = rng.integers(0, 4, [5, *x.shape[2:]])
    weights = rng.uniform(0.5, 2, 4).astype(np.float32) if rng.random() < 0.5 else None
    ignored, reduction = choose(rng, None, -1, 2), choose(rng, "none", "sum", "mean")
    scores = log_softmax(x.astype(float), 1) if op.startswith("Softmax") else x.astype(float)
    factors = np.ones(labels.shape) if weights is None else weights[labels].astype(float)
    terms = -np.take_along_axis(scores, labels[:, None], 1)[:, 0]
    if ignored is not None:
        labels[1] = ignored
        factors *= labels != ignored
    terms *= factors
    y = {"none": terms, "sum": terms.sum(), "mean": terms.sum() / factors.sum()}[reduction]
    options = {"reduction": reduction, "ignore_index": ignored}
    return rounded_case(op, [x, labels, weights], y, choose(rng, 12, 13, 22), **options)


def tf_idf(rng):
    x = rng.integers(0, 3, choose(rng, [30], [3, 12], [2, 1]))
    pool = [
        gram for n in (1, 2, 3) for gram in np.ndindex(*[3] * n) if rng.random() < 0.6 or n == 1
    ]
    least, most = sorted(int(n) for n in rng.integers(1, 4, 2))
    skips, mode = int(rng.integers(3)), choose(rng, "TF", "IDF", "TFIDF")
    shuffled = rng.random() < 0.3
    columns = rng.permutation(len(pool)) if shuffled else np.arange(len(pool))
    weights, y = rng.uniform(0.5, 2, len(pool)).astype("f"), np.zeros([*x.shape[:-1], len(pool)])
    for gram, column, weight in zip(pool, columns, weights, strict=True):
        steps = range(1, 2 + skips * (len(gram) > 1)) if least <= len(gram) <= most else []
        count = sum(
            (x[..., start : start + step * len(gram) : step] == gram).all(-1)
            for step in steps
            for start in range(x.shape[-1] - step * (len(gram) - 1))
        )
        y[..., column] = {"TF": count, "IDF": (count > 0) * weight, "TFIDF": count * weight}[mode]
    options = {"min_gram_length": least, "max_gram_length": most, "max_skip_count": skips}
    options |= {"pool_int64s": [i for gram in pool for i in gram], "weights": weights.tolist()}
    options["ngram_counts"] = [sum(len(g) for g in pool if len(g) < n) for n in (1, 2, 3)]
    options |= {"ngram_indexes": columns.tolist(), "mode": mode, "tolerance": {"rtol": 2e-7}}
    return node_case("TfIdfVectorizer", [x], y.astype("f"), 9, **options)


@pytest.mark.parametrize("generator", [rotary_embedding, loss, tf_idf])
def test_model_ops(generator, tmp_path):
    assert_family_holds(draw_cases(generator, 40), tmp_path)


def test_random_draws_follow_their_distribution_and_are_not_judged(tmp_path):
    like, logits = np.full([50, 80], 0.2, np.float32), np.array([[1, -30, 1]] * 50, "f")
    uniform, normal = {"low": 1.0, "high": 4.0}, {"mean": 2.0, "scale": 3.0}
    draws = [
        (node_case("RandomNormal", [], like, shape=[50, 80], **normal), 2, 3),
        (node_case("RandomNormalLike", [like], like.astype(float), dtype=11, **normal), 2, 3),
        (node_case("RandomUniform", [], like, shape=[50, 80], seed=1.0, **uniform), 2.5, 0.75**0.5),
        (node_case("RandomUniformLike", [like], like, **uniform), 2.5, 0.75**0.5),
        (node_case("Bernoulli", [like], like), 0.2, 0.4),
        (node_case("Multinomial", [logits], like.astype(np.int32), sample_size=80), 1, 1),
    ]
    cases = [case for case, _, _ in draws]
    for (case, mean, deviation), (y,) in zip(draws, run_cases(cases, tmp_path), strict=True):
        assert (y.dtype, y.shape) == (case.expected[0].dtype, like.shape)
        assert y.mean() == pytest.approx(mean, abs=0.1 * deviation)
        assert y.std() == pytest.approx(deviation, rel=0.1)
    for result in check_cases(cases, tmp_path):
        assert (result["verdict"], result["outputs"][0]["undecided"]) == ("inconclusive", like.size)
