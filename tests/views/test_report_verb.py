"""What report opens, and where pages may be written."""

import pytest
from support import EXAMPLES, assert_refused, check, ulpine

PAD = EXAMPLES / "pad-maxpool.onnxtxt"


def test_html_changes_neither_the_output_nor_the_status(tmp_path):
    plain = check(PAD)
    for _ in range(2):  # the second time replaces the page
        assert check(PAD, "--html", tmp_path / "new" / "page.html") == plain
    assert plain.code == 1


def test_a_page_never_replaces_a_users_file(tmp_path):
    (own := tmp_path / "report.html").write_text("<!DOCTYPE html>\nmine")
    assert_refused(check(PAD, "--html", own), own, "not a page that ulpine wrote")
    assert check(PAD, "-o", tmp_path).code == 1
    assert_refused(ulpine("report", tmp_path), own)
    assert own.read_text().endswith("mine")
    assert_refused(check(PAD, "--html", tmp_path), "not the name of a file")
    assert_refused(check(PAD, "--html", own / "page.html"), "no folder")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_saved_json(browser, tmp_path, encoding):
    (tmp_path / "saved.json").write_text(check(PAD).stdout, encoding=encoding, newline="\r\n")
    written = ulpine("report", tmp_path / "saved.json", "--json")
    assert written.json == {"format": 1, "verb": "check", "path": str(tmp_path / "saved.html")}
    browser.open(tmp_path / "saved.html")
    assert "14 of 100 elements wrong" in browser.text()


def test_the_findings_of_a_check(browser, tmp_path):
    check(PAD, "-b", "ort", "-b", "ort:opt=basic", "-o", tmp_path / "found")
    assert ulpine("report", tmp_path / "found", "-o", tmp_path / "site").code == 0
    browser.open(tmp_path / "site" / "report.html")
    assert browser.texts("summary .badge") == ["wrong", "wrong"]


@pytest.mark.parametrize(
    "content, cause",
    [
        ("", "not JSON"),
        ('{"format": 1, "sites": [', "not JSON"),
        ('{"format": 1, "sites": []}\0"', "not JSON"),
        ('{"format": 2, "sites": []}', "format 2"),
        ("[1, 2]", "not what check"),
        ("[" * 100_000, "nested"),
    ],
    ids=["empty", "cut", "nul", "newer", "foreign", "deep"],
)
def test_bad_documents(tmp_path, content, cause):
    (tmp_path / "x.json").write_text(content)
    assert_refused(ulpine("report", tmp_path / "x.json"), "x.json", cause)
    assert not (tmp_path / "x.html").exists()


def test_outputs_that_were_never_judged_get_no_verdict(tmp_path):
    (tmp_path / "x.json").write_text(ulpine("run", PAD, "-o", tmp_path / "out", "--json").stdout)
    assert_refused(ulpine("report", tmp_path / "x.json"), "not what check")
    assert_refused(ulpine("report", tmp_path / "out"), "holds no results")
    assert_refused(ulpine("report", tmp_path / "none"), "does not exist")
    assert_refused(ulpine("report", PAD, "-o", tmp_path), "is a model", "--html")
