import os

import pytest

pytest.register_assert_rewrite("views.browser")

from views.browser import Browser, find_chromium  # noqa: E402


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    program = find_chromium()
    if program is None:
        message = "Chromium is not installed: tests/views/setup-chromium"
        (pytest.fail if os.environ.get("ULPINE_REQUIRE_BACKENDS") == "1" else pytest.skip)(message)
    started = Browser(program, tmp_path_factory.mktemp("chromium"))
    yield started
    started.close()
