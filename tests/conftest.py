import functools
import os

import pytest

pytest.register_assert_rewrite("support")

from support import BINARY, CACHE, ulpine  # noqa: E402


@functools.cache
def _describe_backend(name):
    (backend,) = ulpine("backends", name, "--json").json["backends"]
    return backend


@pytest.fixture(scope="session")
def need_backend():
    """need_backend(NAME) gives its entry in `ulpine backends`, or skips the test without it.

    With ULPINE_REQUIRE_BACKENDS=1, as in CI, a missing backend is a failure.
    """

    def need(name):
        backend = _describe_backend(name)
        if not backend["installed"]:
            message = f"{name} is not installed: scripts/setup {name}"
            if os.environ.get("ULPINE_REQUIRE_BACKENDS") == "1":
                pytest.fail(f"{message}\n{backend['problem']}")
            pytest.skip(message)
        return backend

    return need


@pytest.fixture(scope="session")
def need_vulkan(need_backend):
    """Skips the test, or fails it as need_backend does, without WebGPU and a software device."""
    if "webgpu" not in need_backend("ort")["targets"] or not any(CACHE.glob("vulkan-*/")):
        required = os.environ.get("ULPINE_REQUIRE_BACKENDS") == "1"
        (pytest.fail if required else pytest.skip)("WebGPU is not installed: scripts/setup webgpu")


@pytest.fixture
def kept_kernels(monkeypatch):
    """Inductor's compiled C++ is kept between runs, by its source. A program's graphs are not."""
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(CACHE / "inductor/tests"))


def pytest_report_header():
    return f"testing {BINARY}"
