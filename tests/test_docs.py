"""The commands in the README and the docs work, and their links lead somewhere."""

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys

import onnx
import pytest
from support import BINARY, EXAMPLES, ROOT, ulpine

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
NEEDS_MORE = re.compile(r" models/|--ray |\$\(")
STATUS_OF = {"OK": 0, "WRONG": 1, "HARMFUL": 1}


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page, languages):
    """Each command, and the lines that the page shows of its output."""
    for language, text in blocks(page):
        if language not in languages:
            continue
        start = r"^\$ " if language == "console" else "^"
        for part in re.split(start, text, flags=re.MULTILINE)[1:]:
            line, *shown = part.splitlines() or [""]
            if found := re.match(r"(?:scripts/)?(ulpine .*)", line):
                yield found[1], shown


def status_of(command, shown):
    """What the command's comment says, or else the verdict that is shown. Without either, 0."""
    if said := re.search(r"#.*\bexits (\d)$", command):
        return int(said[1])
    verdict = re.search(r"^([A-Z]{2,})(?: \(\w+\))?  ", "\n".join(shown), re.MULTILINE)
    return STATUS_OF[verdict[1]] if verdict else 0


def pattern_of(line):
    """Measurements and versions may differ, and three dots stand for anything."""
    words = [
        ".*" if word == "..." else r"\S+" if re.search(r"\d\.\d|\de-\d", word) else re.escape(word)
        for word in line.split()
    ]
    return f"^ *{' +'.join(words)}$"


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
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    model = onnx.parser.parse_model((EXAMPLES / "cancellation.onnxtxt").read_text())
    onnx.save(model, tmp_path / "model.onnx")
    assert ulpine("run", tmp_path / "model.onnx", "-b", "ort", "-o", tmp_path / "mine").code == 0
    (tmp_path / "x.npy").symlink_to(tmp_path / "mine/input_0.npy")
    (tmp_path / "y.npy").symlink_to(tmp_path / "mine/output_0.npy")
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=name_of)
def test_commands_run(page, desk, need_backend, kept_kernels):
    # The reader's python3 has numpy and onnx, as the tests' own does.
    path = f"{BINARY.parent}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    for command, shown in runnable(page):
        for backend in re.findall(r"-b (?!ort|python|command)(\w+)", command):
            need_backend(backend)
        if re.search(r" drift |precision \S+\.py", command) and " -b " not in command:
            need_backend("torch")
        if "pool-gradient.py" in command:
            need_backend("inductor")
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=desk,
            env={**os.environ, "PATH": path},
            capture_output=True,
            text=True,
        )
        said = f"{command}\n{done.stdout}{done.stderr}"
        assert done.returncode == status_of(command, shown), said
        for line in shown:
            assert re.search(pattern_of(line), done.stdout, re.MULTILINE), f"{line}\n{said}"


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
