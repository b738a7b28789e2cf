"""A limit of the user's shell is an error that names it, and never a finding."""

import resource
import subprocess

import pytest
from support import BINARY, Outcome, adder, assert_refused, command_backend, write_model

MIB = 1 << 20
LOADER_FAILED = 127


def limited(limit, size, *args):
    done = subprocess.run(
        [BINARY, *map(str, args)],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(limit, (size, size)),
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


@pytest.mark.parametrize("verb", ["check", "run"])
def test_too_little_address_space(verb, tmp_path):
    graph = "g (float[300,300] a, float[300,300] b) => (float[300,300] y) { y = MatMul(a, b) }"
    flags = [write_model(tmp_path / "m.onnxtxt", graph), "-j", 2, "-o", tmp_path / "out"]
    codes = set()
    for size in [*range(60, 420, 15), 4096]:
        outcome = limited(resource.RLIMIT_AS, size * MIB, verb, *flags)
        codes.add(outcome.code)
        if outcome.code not in (0, LOADER_FAILED):
            assert_refused(outcome, "ulimit -v")
    assert codes >= {0, 2}


def test_a_backend_is_blamed_only_for_its_own_failure(tmp_path):
    def outcome_of(body):
        backend = command_backend(tmp_path / "backend", body)
        return limited(resource.RLIMIT_AS, 4096 * MIB, "check", adder(tmp_path), "-b", backend)

    assert_refused(outcome_of("bytearray(5 << 30)"), "MemoryError", "ulimit -v")
    nearly_full = "room = np.empty(3300 << 20, np.uint8); time.sleep(1); os.abort()"
    assert_refused(outcome_of(nearly_full), "Aborted", "ulimit -v")
    assert outcome_of("os.abort()").code == 1


def test_a_file_of_our_own_that_is_too_large(tmp_path):
    model = adder(tmp_path)
    outcome = limited(
        resource.RLIMIT_FSIZE, 1024, "run", model, "--dim=n=999", "-o", tmp_path / "o"
    )
    assert_refused(outcome, "File too large", "ulimit -f")
    assert list(tmp_path.iterdir()) == [model]


def test_a_backends_result_that_is_too_large(tmp_path):
    graph = "g (float[1] x) => (float[99999] y) <int64[1] n = {99999}> { y = Expand(x, n) }"
    model = write_model(tmp_path / "m.onnxtxt", graph)
    assert_refused(limited(resource.RLIMIT_FSIZE, 65536, "check", model), "ulimit -f")
