"""The commands in the README and the docs work, and their links lead somewhere."""

import functools
import os
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from support import BINARY, EXAMPLES, ROOT, ulpine

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
NEEDS_MORE = re.compile(r" models/|--ray |\$\(")


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page, languages):
    """Each command, and the line that the page shows after it."""
    for language, text in blocks(page):
        lines = text.splitlines()
        for line, after in zip(lines, [*lines[1:], ""], strict=True):
            found = re.match(r"(\$ )?(?:scripts/)?(ulpine .*)", line)
            if found and language in languages and (found[1] or language != "console"):
                yield found[2], after if found[1] and not after.startswith("$ ") else ""


def runnable(page):
    return [each for each in commands(page, {"sh", "console"}) if not NEEDS_MORE.search(each[0])]


def name_of(page):
    return str(page.relative_to(ROOT))


@functools.cache
def help_of(verb):
    outcome = ulpine(verb, "--help")
    assert outcome.code == 0, outcome
    return outcome.stdout.replace("_", "-")


@pytest.fixture
def desk(tmp_path):
    """What the pages take a reader to have."""
    (tmp_path / "examples").symlink_to(EXAMPLES)
    assert ulpine("reduce", EXAMPLES / "pad-maxpool.onnxtxt", "-o", tmp_path / "mine").code == 1
    (tmp_path / "model.onnx").symlink_to(tmp_path / "mine/model.onnx")
    np.save(tmp_path / "x.npy", np.load(tmp_path / "mine/input_0.npy"))
    np.save(tmp_path / "y.npy", np.load(tmp_path / "mine/output_0.npy"))
    (tmp_path / "fails_on_the_phone.sh").write_text('#!/bin/sh\n! ulpine check "$1"\n')
    (tmp_path / "fails_on_the_phone.sh").chmod(0o755)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=name_of)
def test_commands_run(page, desk, need_backend):
    # The reader's python3 has numpy and onnx, as the tests' own does.
    path = f"{BINARY.parent}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    for command, shown in runnable(page):
        for backend in re.findall(r"-b (?!ort|python|command)(\w+)", command):
            need_backend(backend)
        if re.search(r" drift |precision \S+\.py", command) and " -b " not in command:
            need_backend("torch")
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=desk,
            env={**os.environ, "PATH": path},
            capture_output=True,
            text=True,
        )
        assert done.returncode in (0, 1), f"{command}\n{done.stdout}{done.stderr}"
        if re.match(r"[A-Z]+  ", shown):
            assert done.stdout.split()[0] == shown.split()[0], command
        if page.name == "kernels.md":
            assert re.search(r":17:\d+: warning|WRONG|HARMFUL", done.stdout), done.stdout


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_flags_exist_and_links_lead_somewhere(page):
    for command, _ in commands(page, {"sh", "console", ""}):
        verb, *words = shlex.split(re.sub(r"   .*", "", command), comments=True)[1:]
        for flag in re.findall(
            r"(?:^| )[\[(]?(--[\w-]+)", " ".join(w for w in words if " " not in w)
        ):
            assert flag.replace("_", "-") in help_of(verb), command

    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "x", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{file}#{anchor}"
