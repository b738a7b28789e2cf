"""fuzz --ray, on a real Ray cluster that has only loopback and cannot see the driver's files."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import BINARY, EXAMPLES, assert_refused, ulpine

# The runtime has faults with these, and none that comes and goes.
STEADY = ["--ops", "Relu,Clip,Div,Mul,Add,Cast,Identity,Transpose"]
RAY = {
    "ULPINE_PYTHON": sys.executable,
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray then takes loopback for its own address
}
PRIVATE = ["unshare", "--map-root-user", "--net", "--mount"]


@dataclass
class Cluster:
    process: subprocess.Popen
    address: str
    env: dict
    home: Path  # which only the driver sees

    def start(self, *args):
        enter = ["nsenter", "--target", self.process.pid, "--user", "--net"]
        command = [*enter, "--preserve-credentials", BINARY, "fuzz", "--ray", self.address]
        return subprocess.Popen(
            list(map(str, [*command, "--json", *args])),
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def busy_worker(self):
        """One of this cluster's workers that is in the middle of a round."""
        network = os.readlink(f"/proc/{self.process.pid}/ns/net")
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                words = (entry / "cmdline").read_bytes().split(b"\0")
                if words[-3:-1] == [b"-o", b"shard"] and os.readlink(entry / "ns/net") == network:
                    return int((entry / "stat").read_text().rpartition(")")[2].split()[1])
        return None

    def kill_second_node(self):
        print(file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "killed\n"


@contextmanager
def started_cluster(home):
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as temp:
        env = os.environ | RAY | {"TMPDIR": temp, "HOME": temp, "RAY_AUTH_MODE": "token"}
        with subprocess.Popen(
            [*PRIVATE, sys.executable, Path(__file__).with_name("two_nodes.py"), home],
            env=env,
            start_new_session=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            address = process.stdout.readline().strip()
            for log in [] if address else Path(temp).glob("ray/session_latest/logs/raylet*.err"):
                print(log.read_text()[:2000], file=sys.stderr)
            yield Cluster(process, address, env, home)


@pytest.fixture
def cluster(tmp_path):
    if subprocess.run([*PRIVATE, "true"]).returncode != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("namespaces are not allowed here")
    # On a busy machine, Ray's nodes can miss their own deadlines for starting.
    for _ in range(3):
        with started_cluster(tmp_path) as started:
            if started.address:
                assert started.address.startswith("127.0.0.1:")
                yield started
                return
    pytest.fail("Ray did not start")


def rows(folder):
    with closing(sqlite3.connect(folder / "campaign.db")) as database:
        return database.execute("SELECT * FROM tests ORDER BY number").fetchall()


def wait_for(condition, driver):
    while not (value := condition()):
        assert driver.poll() is None, driver.communicate()
        time.sleep(0.005)
    return value


def finish(driver):
    printed, errors = driver.communicate(timeout=600)
    assert printed, errors
    return json.loads(printed), errors


def test_nothing_is_lost_or_counted_twice(cluster):
    home, out = cluster.home, cluster.home / "out"
    flags = [*STEADY, "--count", 1200]
    for shard in (1, 2):
        ulpine("fuzz", *flags, "--shard", f"{shard}/2", "-o", home / str(shard))
    calm = ulpine("merge", home / "1", home / "2", "-o", home / "calm", "--json").json

    # Both nodes have a core, but only the first claims a GPU. The embedded runtime has no CUDA.
    on_gpu = ["-b", "ort:provider=cuda", "--count", 1, "-o", home / "gpu"]
    with cluster.start(*on_gpu) as driver:
        assert "shard 1/1" in driver.communicate()[1]
    with cluster.start(*on_gpu, "--ray-gpus", 2) as driver:
        assert "room for a shard with 2 GPU" in driver.communicate()[1]

    flags += ["-o", out]
    with cluster.start(*flags, "--ray-round", 0.1) as driver:
        wait_for(lambda: (out / "shards/1/campaign.db").exists(), driver)
        assert_refused(ulpine("fuzz", "--ray", "auto", *flags), "another ulpine")
        driver.kill()
    assert 0 < len(rows(out / "shards/1")) < 600
    # A round that nobody waits for now may be running, or about to begin.
    quiet_since = time.monotonic()
    while time.monotonic() < quiet_since + 2:
        if cluster.busy_worker():
            quiet_since = time.monotonic()
        time.sleep(0.05)

    with cluster.start(*flags) as driver:
        os.kill(wait_for(cluster.busy_worker, driver), signal.SIGKILL)
        assert "lost a round" in driver.stderr.readline()
        cluster.kill_second_node()
        report, _ = finish(driver)
    assert driver.returncode == 1
    assert [row[0] for row in rows(out)] == list(range(1200))
    assert rows(out) == rows(home / "calm")
    counted = [[(f["id"], f["tests"]) for f in each["findings"]] for each in (report, calm)]
    assert counted[0] == counted[1] != []
    replayed = ulpine("replay", out, "--json")
    assert replayed.verdicts == [finding["verdict"] for finding in report["findings"]]

    assert_refused(ulpine("fuzz", "--ray", "auto", *flags, "--seed", 1), "seed")

    with cluster.start(*STEADY, "--count", 100, "--known", out, "-o", home / "next") as driver:
        findings = finish(driver)[0]["findings"]
    assert driver.returncode == 0 and findings and all(each["known"] for each in findings)

    seed = home / "seed.onnxtxt"
    seed.write_text((EXAMPLES / "attention.onnxtxt").read_text())
    flags = ["--from", seed, "--time", 0.5, "--ray-round", 0.2, "--ray-shards", 2]
    with cluster.start(*flags, "-o", home / "m") as driver:
        report, _ = finish(driver)
    tests = report["outcomes"]["ok"]
    assert report["seconds"] > 0.9
    assert len((home / "m/output_diff.txt").read_text().splitlines()) == tests
    assert ulpine("replay", home / "m", "--test", 1, "--json").verdicts == ["ok"]

    flags = ["--from", EXAMPLES / "pad-maxpool.onnxtxt", "--count", 2, "--ray-shards", 1]
    with cluster.start(*flags, "-o", home / "wrong") as driver:
        errors = driver.communicate()[1]
    assert driver.returncode == 1 and "seed itself is judged wrong" in errors

    # Ray may still count the dead node, so the number of shards is given.
    flags = ["-b", "ort:opt=ful", "--count", 1, "--ray-shards", 1]
    with cluster.start(*flags, "-o", home / "bad") as driver:
        errors = driver.communicate()[1]
    assert driver.returncode == 2 and "shard 1/1" in errors and "ful" in errors
    assert not (home / "bad").exists()


def test_an_address_that_does_not_answer(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        outcome = ulpine("fuzz", "--ray", address, "--count", 1, "-o", tmp_path / "out", env=RAY)
    assert_refused(outcome, "no Ray cluster answers", address)
    assert not list(tmp_path.iterdir())


def test_a_python_without_ray(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    flags = ["--ray", "auto", "--count", 1, "-o", tmp_path / "out"]
    outcome = ulpine("fuzz", *flags, env={"ULPINE_PYTHON": tmp_path / "bare"})
    assert_refused(outcome, "needs Ray", tmp_path / "bare", "pip install")


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        (["--ray-shards", 2], "go with --ray"),
        (["--ray", "auto", "--ray-gpus", 1.5], "whole number"),
        (["--ray", "auto", "--shard", "1/2"], "--ray-shards"),
        (["--ray", "auto"], "notes.txt is in the way"),
    ],
)
def test_bad_usage(flags, word, tmp_path):
    (tmp_path / "notes.txt").touch()
    assert_refused(ulpine("fuzz", "--count", 1, *flags, "-o", tmp_path), word)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
