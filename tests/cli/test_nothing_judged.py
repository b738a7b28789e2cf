"""Status 0 says that something was judged."""

from faulty import planted_backend
from support import check, ulpine, write_model


def test_a_campaign_without_tests(tmp_path):
    out = tmp_path / "campaign"
    outcome = ulpine("fuzz", "--count", 1, "--shard", "2/2", "-o", out, "--json")
    assert (outcome.code, outcome.json["tests"]) == (3, 0)
    assert ulpine("merge", out, "-o", tmp_path / "merged").code == 3
    assert ulpine("replay", out, "--all-tests").code == 3


def test_a_replay_of_nothing_or_on_a_backend_that_takes_nothing(tmp_path):
    out = tmp_path / "campaign"
    assert ulpine("fuzz", "--ops", "Neg", "--dtypes", "f32", "--count", 2, "-o", out).code == 0
    assert ulpine("replay", out, "--all-tests").code == 0
    assert ulpine("replay", out).code == 3
    backend = planted_backend(tmp_path, "exit 77")
    assert ulpine("replay", out, "--all-tests", "-b", backend).code == 3


def test_a_search_of_an_inconclusive_model(tmp_path):
    graph = "g (float[4] x) => (float[4] y) { y = RandomUniformLike(x) }"
    model = write_model(tmp_path / "m.onnxtxt", graph)
    assert check(model).verdicts == ["inconclusive"]
    assert ulpine("bisect", model).code == 3
    assert ulpine("reduce", model, "-o", tmp_path / "bug").code == 3
