"""The process behind the Python package. Each test is a caller of its own."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from support import BINARY, EXAMPLES, ROOT, adder, command_backend

PRELUDE = """
import os, signal, sys, threading, time
from pathlib import Path
import ulpine

def children(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    return sorted(int(child) for task in tasks for child in task.read_text().split())

def servers():
    return children(os.getpid())

def check(**options):
    return ulpine.check("add.onnxtxt", **options).verdict
"""


def caller(script, folder):
    adder(folder)
    env = os.environ | {"PYTHONPATH": str(ROOT / "python"), "TMPDIR": str(folder)}
    command = [sys.executable, "-Werror::ResourceWarning", "-c", PRELUDE + textwrap.dedent(script)]
    return subprocess.Popen(command, cwd=folder, env=env, stdout=-1, stderr=-1, text=True)


def succeeds(script, folder):
    process = caller(script, folder)
    assert (process.communicate(timeout=120)[1], process.returncode) == ("", 0)
    assert not list(folder.glob(".ulpine-*"))


def test_one_server_and_one_worker_serve_every_call(tmp_path):
    succeeds(
        f"""
        assert check() == "ok"
        (server,) = servers()
        (guard,) = children(server)
        os.environ["PYTEST_CURRENT_TEST"] = "another"
        os.mkdir("below"), os.rename("add.onnxtxt", "below/add.onnxtxt"), os.chdir("below")
        assert check() == "ok" and (servers(), children(server)) == ([server], [guard])

        os.kill(children(guard)[0], signal.SIGSEGV)
        assert check() == "ok" and servers() == [server]

        # A worker that has miscompiled is not trusted with the next model.
        assert ulpine.check({str(EXAMPLES / "pad-maxpool.onnxtxt")!r}).failed
        assert children(server) == []

        os.kill(server, signal.SIGKILL), os.waitid(os.P_PID, server, os.WEXITED | os.WNOWAIT)
        assert check() == "ok"
        (second,) = servers()
        os.environ["A_SETTING"] = "1"
        assert check() == "ok" and len(servers()) == 1 and servers() != [second]
        """,
        tmp_path,
    )


def test_it_outlives_a_crash_and_a_refusal_and_loads_an_edited_class(tmp_path):
    succeeds(
        """
        def verdict(line):
            Path("mine.py").write_text(f"import os\\nclass Mine:\\n  compile = lambda s, m: {line}")
            return check(backend="python:class=mine.py:Mine")

        assert verdict("os.abort()") == "crash"
        first = servers()
        try:
            check(backend="tmv")
        except ulpine.InputError as error:
            hint = error.hint
        assert hint.startswith("did you mean tvm?")
        assert verdict("lambda x: dict(y=x['x'] + 1.5)") == "ok"
        assert verdict("lambda x: dict(y=x['x'] + 2.25)") == "wrong"
        assert servers() == first
        """,
        tmp_path,
    )


def test_threads_and_forks_get_their_own_answers(tmp_path):
    succeeds(
        """
        from concurrent.futures import ThreadPoolExecutor

        def is_right(number):
            got = f"2xf32={number + 1.5 + number % 2}"
            return ulpine.check("add.onnxtxt", f"2xf32={number}", got=got).ok == (number % 2 == 0)

        assert is_right(0)
        before = servers()
        if (child := os.fork()) == 0:
            os._exit(0 if all(map(is_right, range(9))) and len(servers()) == 1 else 1)
        assert all(map(is_right, range(9))) and os.waitpid(child, 0)[1] == 0
        assert servers() == before
        with ThreadPoolExecutor(3) as pool:
            assert all(pool.map(is_right, range(12)))
        """,
        tmp_path,
    )


def test_an_interrupted_call_leaves_no_answer_for_the_next(tmp_path):
    interrupts = command_backend(
        tmp_path / "interrupts", "os.kill(int(os.environ['CALLER']), 2)\ntime.sleep(600)"
    )
    process = caller(
        f"""
        os.environ["CALLER"] = str(os.getpid())
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            check(backend={interrupts!r})
        except KeyboardInterrupt:
            print(servers(), check())
        """,
        tmp_path,
    )
    assert process.communicate(timeout=120) == ("[] ok\n", "")


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def test_it_ends_with_a_caller_that_is_killed_during_a_call(tmp_path):
    body = f"print(os.getpid(), file=open({str(tmp_path / 'pid')!r}, 'w'), flush=True)"
    hangs = command_backend(tmp_path / "hangs", f"{body}\ntime.sleep(600)")
    process = caller(
        f"""
        threading.Thread(target=lambda: check(backend={hangs!r})).start()
        while not (Path("pid").exists() and Path("pid").read_text()):
            time.sleep(0.01)
        print(*servers(), Path("pid").read_text(), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
        """,
        tmp_path,
    )
    server, backend = process.communicate(timeout=120)[0].split()
    deadline = time.monotonic() + 60
    while not (has_ended(server) and has_ended(backend)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_reply_is_a_line_of_json(tmp_path):
    requests = b"3\0/\0check\0nothing.onnx\0" + b"2\0/\0serve\0" + b"junk\0"
    done = subprocess.run([BINARY, "serve"], input=requests, capture_output=True)
    missing, nested = map(json.loads, done.stdout.splitlines())
    assert missing["status"] == nested["status"] == done.returncode == 2
    assert "nothing.onnx" in missing["errors"][0]["message"] and b"no request" in done.stderr
