"""A folder from someone else runs the programs that it names only when that is asked for."""

import json
import shlex
import shutil
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import BINARY, CASES, adder, assert_refused, check, command_backend, ulpine


@dataclass
class Received:
    folder: Path
    spec: str
    mark: Path  # the program makes this file

    def store(self, **settings):
        path = self.folder / "ulpine.json"
        path.write_text(json.dumps({"format": 1, "backends": ["ort"], "samples": [0], **settings}))


@pytest.fixture
def received(tmp_path):
    folder, mark = tmp_path / "a case", tmp_path / "ran"
    adder(folder, "model.onnxtxt")
    spec = command_backend(tmp_path / "tool", f"open({str(mark)!r}, 'w').close()\ny = x + 2")
    return Received(folder, spec, mark)


def words_of(verb, folder):
    out = folder.parent / "out"
    return {
        "reduce": ["reduce", folder, "-o", out],
        "precision": ["precision", folder, "--evaluations", 8],
        "fuzz": ["fuzz", "--from", folder, "--count", 1, "-o", out],
        "report of several": ["report", folder.parent, "--html", out.with_suffix(".html")],
    }.get(verb, [verb, folder])


def follow(command):
    assert command.startswith("ulpine ")
    line = shlex.quote(str(BINARY)) + command.removeprefix("ulpine")
    return subprocess.run(["bash", "-c", line], capture_output=True, text=True)


JUDGING = ["check", "bisect", "reduce", "replay", "report", "report of several"]


@pytest.mark.parametrize(
    "verb, key",
    [(verb, "backends") for verb in [*JUDGING, "precision"]]
    + [(verb, "against") for verb in [*JUDGING, "fuzz"]],
)
def test_a_stored_program_runs_only_with_trust(verb, key, received):
    received.store(**{key: [received.spec] if key == "backends" else received.spec})
    words = words_of(verb, received.folder)
    if key == "against" and not verb.startswith("report"):
        words += ["-b", "ort"]
    assert_refused(ulpine(*words), "ulpine.json", received.spec, "--trust")
    assert not received.mark.exists() and not (received.folder.parent / "out").exists()
    assert ulpine(*words, "--trust").code != 2
    assert received.mark.exists()


@pytest.mark.parametrize(
    "spec",
    [
        "ort:python=TOOL",
        "ort:lib=TOOL",
        "tvm:python=TOOL",
        "python:class=TOOL.py",
        "python:class=some_module",
        "iree:flags=iree-llvmcpu-embedded-linker-path=TOOL",
        "iree:device=local-task://?x=TOOL",
        "ort:a_key_of_tomorrow=1",
    ],
)
def test_all_but_the_listed_settings_need_trust(spec, received):
    spec = spec.replace("TOOL", received.spec.partition("=")[2])
    received.store(backends=[spec])
    assert_refused(check(received.folder), spec, "--trust")
    assert not received.mark.exists()


def test_levels_and_passes_need_none(received):
    received.store(backends=["ort:opt=basic,disable=ConstantFolding,threads=1,poison=on"])
    assert check(received.folder).verdicts == ["ok"]


def test_a_spec_that_is_not_used_needs_none(received, tmp_path):
    received.store(backends=[received.spec], against=received.spec)
    assert check(received.folder, "-b", "ort", "--against", "ort:opt=none").verdicts == ["ok"]
    assert ulpine("precision", received.folder, "-b", "ort", "--evaluations", 8).code == 0
    for flags in ([], ["--trust"]):
        assert ulpine("run", received.folder, "-o", tmp_path / "run", *flags).code == 0
        mutants = ["--count", 1, "-o", tmp_path / "mutants"]
        assert ulpine("mutate", received.folder, *mutants, *flags).code == 0
    assert not received.mark.exists()


def test_the_same_spec_on_the_command_line_is_consent(received, tmp_path):
    received.store(against=received.spec)
    other = command_backend(tmp_path / "other", "y = x")
    assert_refused(check(received.folder, "-b", other), received.spec)
    assert not received.mark.exists()
    flags = ["-b", "ort", "-b", "command:exe=./tool"]
    assert check(received.folder, *flags, cwd=tmp_path).verdicts[0] == "wrong"


@pytest.mark.parametrize("consent", ["--trust", "-b"])
def test_the_next_line_keeps_the_consent(consent, received):
    received.store(against=received.spec)
    flags = ["--trust"] if consent == "--trust" else ["-b", "ort", "-b", received.spec]
    printed = ulpine("check", received.folder, *flags).stdout
    done = follow(printed.partition("next: ")[2].strip())
    assert done.returncode == 1 and "suspect" in done.stdout, done.stderr


def test_a_campaigns_programs_need_trust(received, tmp_path):
    campaign = tmp_path / "campaign"
    assert ulpine("fuzz", "--count", 2, "-o", campaign).code != 2
    with closing(sqlite3.connect(campaign / "campaign.db")) as store, store:
        store.execute("UPDATE tests SET backend = ?", [received.spec])
    for flags in (["--test", 0], ["--all-tests"]):
        assert_refused(ulpine("replay", campaign, *flags), received.spec, "--trust")
    assert ulpine("replay", campaign, "--all-tests", "-b", "ort").code != 2
    assert not received.mark.exists()
    assert ulpine("replay", campaign, "--test", 0, "--trust").code != 2
    assert received.mark.exists()


def test_so_do_the_settings_that_replay_keeps_for_another_build(received):
    received.store(backends=["ort:a_key_of_tomorrow=1"])
    assert_refused(ulpine("replay", received.folder, "-b", "ort"), "tomorrow", "--trust")


def test_so_does_the_seed_of_a_campaign_that_goes_on(received, tmp_path):
    campaign = tmp_path / "campaign"
    flags = ["--from", received.folder / "model.onnxtxt", "-o", campaign]
    assert ulpine("fuzz", *flags, "--count", 1).code == 0
    Received(campaign / "seed", received.spec, received.mark).store(against=received.spec)
    assert_refused(ulpine("fuzz", *flags, "--count", 2), received.spec, "--trust")
    assert_refused(ulpine("replay", campaign, "--test", 0), received.spec, "--trust")
    assert not received.mark.exists()


def test_a_users_test_may_check_its_candidates(received, tmp_path):
    test = f'fails() {{ {shlex.quote(str(BINARY))} check "$1"; [ $? = 1 ]; }}; fails'
    flags = ["-b", received.spec, "--test", test, "-o", tmp_path / "bug"]
    assert ulpine("reduce", received.folder, *flags).code == 1


def test_merges_hint_can_be_followed(received, tmp_path):
    shard = tmp_path / "it's a; $(shard)\n"
    flags = ["--from", received.folder, "-b", received.spec, "--count", 1, "-o", shard]
    (finding, *_) = ulpine("fuzz", *flags, "--json").json["findings"]
    shutil.rmtree(shard / finding["path"])
    refusal = ulpine("merge", shard, "-o", tmp_path / "merged")
    assert_refused(refusal, "is gone")
    done = follow(refusal.stderr.partition("hint: ")[2].rpartition(" saves")[0])
    assert done.returncode == 1, done.stderr
    assert ulpine("merge", shard, "-o", tmp_path / "merged", "--trust").code == 1


def test_the_next_line_names_any_folder(tmp_path):
    folder = shutil.copytree(CASES / "div-mul-integer", tmp_path / "a\\b 'c'\t$(d)")
    done = follow(ulpine("check", folder).stdout.partition("next: ")[2].strip())
    assert done.returncode == 1 and "DivMulFusion" in done.stdout, done.stderr
