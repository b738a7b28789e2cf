"""What a person sees, and what Ctrl-C does."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import onnx
import pytest
from support import BINARY, CASES, EXAMPLES, adder, check, command_backend, ulpine, write_model

FAULTY = CASES / "pad-maxpool-negative"


def on_terminal(stream, *args, **env):
    """Runs ulpine with that one stream on a terminal, and returns what appeared there."""
    screen, device = pty.openpty()
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, stream: device}
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}
    with subprocess.Popen([BINARY, *args], env=env, **streams):
        os.close(device)
        shown = b""
        with contextlib.suppress(OSError):
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    return shown.decode()


def test_a_finding_leads_with_the_answer():
    outcome = ulpine("check", FAULTY)
    lines = outcome.stdout.splitlines()
    assert lines[0] == f"WRONG  onnxruntime 1.24.2 on {FAULTY}"
    assert re.fullmatch(r"  y  float32\[1,1,4,4\]  \d+ of 16 elements wrong", lines[1])
    assert re.match(r"     worst at \[0,0,\d,\d\]: got -[\d.]+, exact 0", lines[2])
    assert outcome.stderr == ""


def test_an_ok_says_what_it_would_have_seen():
    text = ulpine("check", EXAMPLES / "attention.onnxtxt").stdout
    assert text.startswith("OK  onnxruntime")
    assert "none undecided" in text
    assert 0 < float(re.search(r"would have seen a typical element off by (\S+)", text)[1]) < 1e-3


def test_what_is_undecided_has_a_reason(tmp_path):
    model = write_model(
        tmp_path / "cast.onnxtxt", "g (float[4] x) => (int8[4] y) {y=Cast<to=3>(x)}"
    )
    text = ulpine("check", model, "--input", "4xf32=1 2 3 1000").stdout
    assert text.startswith("INCONCLUSIVE")
    assert "1 of 4 elements undecided, because " in text


def test_several_backends_share_one_table():
    lines = ulpine("check", FAULTY, "-b", "ort", "-b", "ort:opt=none").stdout.splitlines()
    assert lines[0] == f"WRONG  {FAULTY}: 1 wrong, 1 ok"
    assert [line.split()[:3] for line in lines[1:4]] == [
        ["verdict", "backend", "version"],
        ["wrong", "ort", "1.24.2"],
        ["ok", "ort:opt=none", "1.24.2"],
    ]


def test_colour_and_progress_need_a_terminal():
    assert "\x1b[1;31mWRONG" in on_terminal("stdout", "check", FAULTY)
    assert "\x1b" not in on_terminal("stdout", "check", FAULTY, NO_COLOR="1")
    assert "\x1b" not in on_terminal("stdout", "check", FAULTY, "--json")
    progress = on_terminal("stderr", "check", EXAMPLES / "attention.onnxtxt", "--samples=2")
    assert "sample 2 of 2" in progress
    assert progress.endswith("\r\x1b[K")


def test_names_stay_text(tmp_path):
    name = 'y\x1b[2J\n<&"\u202eé'
    model = onnx.parser.parse_model(adder(tmp_path).read_text())
    model.graph.output[0].name = model.graph.node[0].output[0] = name
    path = tmp_path / os.fsdecode(b"m\xff\x07.onnx")
    path.write_bytes(model.SerializeToString())
    shouts = command_backend(tmp_path / "shouts", r"os.write(1, b'\x1b[2J\xff]]>'); os.abort()")
    flags = [path, "-b", "ort", "-b", shouts]

    text = ulpine("check", *flags, "--junit", tmp_path / "report.xml").stdout
    assert r"m\xff\x07.onnx" in text
    assert r"\x1b[2J\xff]]>" in text
    report = "".join(ElementTree.parse(tmp_path / "report.xml").getroot().itertext())
    assert r'y\x1b[2J\x0a<&"\xe2\x80\xaeé' in report
    result = check(*flags).results[0]
    assert result["outputs"][0]["name"] == name
    assert result["model"].endswith("m\ufffd\x07.onnx")
    assert "\x1b" not in text + ulpine("check", tmp_path / "\x1b[2J.onnx").stderr


@pytest.mark.parametrize("verb", ["check", "run", "backends"])
def test_help_has_an_example(verb):
    outcome = ulpine(verb, "--help")
    assert outcome.code == 0
    assert f"\n  ulpine {verb}" in outcome.stdout
    assert verb in ulpine("--help").stdout


def test_version():
    assert ulpine("--version").stdout == f"ulpine {check(FAULTY).json['environment']['ulpine']}\n"


def test_a_full_disk_is_not_an_ok(tmp_path):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [BINARY, "check", adder(tmp_path)], stdout=full, stderr=subprocess.PIPE
        )
    assert done.returncode == 2
    assert b"No space left" in done.stderr


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def processes_with(mark):
    found = []
    for environ in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if mark in environ.read_bytes():
                found.append(environ.parent.name)
    return found


def test_ctrl_c_leaves_no_process(tmp_path):
    started = tmp_path / "started"
    body = f"os.fork() or open({str(started)!r}, 'w')\ntime.sleep(600)"
    hangs = command_backend(tmp_path / "hangs", body)
    mark = f"TEST_MARK={tmp_path}\0".encode()
    with subprocess.Popen(
        [BINARY, "check", adder(tmp_path), "-b", "ort", "-b", hangs],
        env={**os.environ, "TEST_MARK": str(tmp_path)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_for(started.exists)
        assert len(processes_with(mark)) >= 4
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
    wait_for(lambda: not processes_with(mark))
