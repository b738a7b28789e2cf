"""However ulpine ends, its backends and their files go with it."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import BINARY, write_model


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("key", ["command:exe", "ort:python"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left(tmp_path, key, ending):
    model = write_model(tmp_path / "m.onnxtxt", "g (float[2] x) => (float[2] y) { y = Neg(x) }")
    pids, scratch, script = tmp_path / "pids", tmp_path / "scratch", tmp_path / "stubborn"
    scratch.mkdir()
    script.write_text(
        "#!/bin/bash\n"
        "trap '' INT TERM HUP\n"
        "touch $TMPDIR/litter\n"
        "orphan=$(setsid sleep 60 >/dev/null & echo $!)\n"
        "sleep 60 &\n"
        f"echo $$ $! $orphan >{pids}.new && mv {pids}.new {pids}\n"
        "wait\n"
    )
    script.chmod(0o755)
    process = subprocess.Popen(
        [BINARY, "check", model, "-b", f"{key}={script}"],
        env={**os.environ, "TMPDIR": str(scratch)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(pids.exists)
    started = [Path("/proc", pid) for pid in pids.read_text().split()]
    assert len(started) == 3 and all(path.exists() for path in started)
    assert list(scratch.glob("*/litter"))

    # To the whole group, as a terminal or a CI runner sends it.
    os.killpg(process.pid, ending)
    process.wait(timeout=30)
    wait_until(lambda: not any(path.exists() for path in started) and not list(scratch.iterdir()))
