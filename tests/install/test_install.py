"""The wheel and cmake --install, run where the checkout and the toolchain cannot be seen."""

import json
import os
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import BINARY, CACHE, EXAMPLES, ROOT

BUILD = BINARY.parents[1]
PRIVATE = ["unshare", "--map-root-user", "--mount", "--net"]
HIDE = 'for folder in "$1" "$2"; do mount -t tmpfs none "$folder" || exit; done; shift 2; exec "$@"'


@pytest.fixture
def toolchain():
    return Path((BUILD / ".toolchain").read_text().split(f" {ROOT}")[0])


@pytest.fixture
def elsewhere(tmp_path):
    """Runs a command in a folder with the examples, on what looks like another machine."""
    if subprocess.run([*PRIVATE, "true"]).returncode != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("namespaces are not allowed here")
    shutil.copytree(EXAMPLES, tmp_path / "examples")

    def run(*command, status=0):
        done = subprocess.run(
            [*PRIVATE, "sh", "-c", HIDE, "sh", ROOT, CACHE, *command],
            cwd=tmp_path,
            env={"PATH": os.defpath + ":/usr/sbin", "HOME": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    run("sh", "-c", f"! test -e {BINARY}")
    return run


def use_every_library(program, prefix, elsewhere, folder):
    assert "Pad_Fusion" in elsewhere(
        program, "reduce", "examples/pad-maxpool.onnxtxt", "-o", "bug", status=1
    )
    np.savez_compressed(folder / "x.npz", x=np.ones(8, np.float32))
    elsewhere(program, "check", "examples/distance.onnxtxt", "--input", "x.npz")
    elsewhere(program, "fuzz", "--ops", "Neg", "--dtypes", "f32", "--count", "2", "-o", "campaign")
    elsewhere(program, "precision", "exp", "--dtype", "f16")
    elsewhere(program, "bench", "examples/distance.onnxtxt", "--benchmark_min_time", "2x")
    elsewhere(program, "report", "bug")
    # scan gets as far as wanting to install LLVM.
    assert "needs LLVM" in elsewhere(program, "scan", "examples/scan-softmax.cu", status=2)
    assert (prefix / "share/ulpine/training/digits.csv.gz").exists()

    libraries = {path.name for path in (prefix / "lib/ulpine").iterdir()}
    opened = set(
        re.findall(
            r"lib\w+\.so[.\d]*(?=\")",
            "".join(path.read_text() for path in (ROOT / "src").rglob("*.[ch]*")),
        )
    )
    assert "libarchive.so.13" in opened and opened <= libraries
    found = re.findall(
        r"(\S+) => (\S+)",
        elsewhere("ldd", *prefix.glob("bin/ulpine*"), *prefix.glob("lib/ulpine/*")),
    )
    outside = {name.split(".")[0] for name, path in found if not path.startswith(str(prefix))}
    assert outside <= {"libc", "libm", "libmvec", "libdl", "librt", "libpthread", "libresolv"}
    notices = (prefix / "share/ulpine/THIRD-PARTY-NOTICES.txt").read_text(errors="replace")
    assert "The GNU General Public License is a free, copyleft license" in notices
    assert all(name.split(".")[0] in notices for name in libraries)


def assert_links_with_glibc_2_28(toolchain, prefix):
    """auditwheel cannot tell: it holds the bundled libstdc++ to the versions of a system's."""
    (loader,) = toolchain.glob("x86_64-*/sysroot/lib64/ld-2.28.so")
    env = dict.fromkeys(["LD_TRACE_LOADED_OBJECTS", "LD_BIND_NOW", "LD_WARN"], "1")
    for file in [*prefix.glob("bin/ulpine*"), *prefix.glob("lib/ulpine/*")]:
        command = [loader, "--library-path", loader.parent, file]
        said = subprocess.check_output(command, env=env, stderr=subprocess.STDOUT, text=True)
        assert "not found" not in said and "undefined symbol" not in said, said
        assert "libc.so.6 =>" not in said or f"libc.so.6 => {loader.parent}" in said, said


def test_cmake_install(toolchain, elsewhere, tmp_path):
    command = [toolchain / "bin/cmake", "--install", BUILD, "--prefix", tmp_path / "first"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    use_every_library(prefix / "bin/ulpine", prefix, elsewhere, tmp_path)
    assert "--ray" in (prefix / "share/bash-completion/completions/ulpine").read_text()
    assert_links_with_glibc_2_28(toolchain, prefix)
    shutil.rmtree(prefix)


def python_outside_the_cache():
    for folder in os.get_exec_path():
        python = Path(folder, "python3")
        if os.access(python, os.X_OK):
            script = "import sys; assert sys.version_info >= (3, 10); print(sys.executable)"
            found = subprocess.run([python, "-c", script], capture_output=True, text=True).stdout
            if found and CACHE not in Path(found.strip()).resolve().parents:
                return found.strip()
    pytest.skip("there is no Python 3.10 or later but the toolchain's")


def test_the_wheel(toolchain, elsewhere, tmp_path):
    uv, venv = toolchain / "bin/uv", tmp_path / "venv"
    subprocess.run([uv, "venv", "-q", "--python", python_outside_the_cache(), venv], check=True)
    subprocess.run([ROOT / "scripts/wheel", tmp_path], check=True)
    (wheel,) = tmp_path.glob("ulpine-*-py3-none-manylinux_2_28_x86_64.whl")
    install = [uv, "pip", "install", "-q", "--python", venv, "--cache-dir", tmp_path / "uv"]
    subprocess.run([*install, f"{wheel}[openvino]"], check=True)

    program = venv / "bin/ulpine"
    (prefix,) = venv.glob("lib/*/site-packages/ulpine/_native")
    use_every_library(program, prefix, elsewhere, tmp_path)
    own = elsewhere(program, "check", "examples/distance.onnxtxt", "-b", "openvino", "--json")
    assert json.loads(own)["results"][0]["product"] == "openvino"
    lacking = elsewhere(program, "check", "examples/distance.onnxtxt", "-b", "tvm", status=2)
    assert "pip install 'ulpine[tvm]'" in lacking
    script = "import ulpine; print(ulpine.bisect('examples/pad-maxpool.onnxtxt').suspects[0].op)"
    assert elsewhere(venv / "bin/python", "-c", script) == "MaxPool\n"
    assert "needs Ray" in elsewhere(program, "fuzz", "--ray=auto", "--count=1", "-oray", status=2)
    assert (prefix.parent / "py.typed").exists()
    for folder in (venv, tmp_path / "uv"):
        shutil.rmtree(folder)


def test_each_backend_has_an_extra_with_the_tested_version():
    provider = runpy.run_path(str(ROOT / "python/ulpine_build/extras.py"))["dynamic_metadata"]
    extras = provider({}, {})["optional-dependencies"]
    for pins in ROOT.glob("workers/*/requirements.txt"):
        name = pins.parent.name.rpartition("_")[0]
        wanted = extras["torch" if extras[name] == ["ulpine[torch]"] else name]
        floors = {each.partition(";")[0].replace(">=", "==") for each in wanted if ">=" in each}
        assert floors and floors <= set(pins.read_text().split()), name
