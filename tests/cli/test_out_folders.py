"""-o never costs the user what another verb wrote."""

import pytest
from support import EXAMPLES, assert_refused, ulpine

FAULTY = EXAMPLES / "pad-maxpool.onnxtxt"
VERBS = {"reduce": [], "run": [], "mutate": ["--count", 1]}


# Version 0.1 named every verb in its folders, except those that write findings.
@pytest.mark.parametrize(
    ("owner", "marked"), [*((verb, True) for verb in VERBS), ("reduce", False)]
)
def test_only_its_own_verb_refills_a_folder(tmp_path, owner, marked):
    def write(verb):
        return ulpine(verb, FAULTY, *VERBS[verb], "-o", tmp_path)

    code = write(owner).code
    if not marked:
        ledger = tmp_path / ".ulpine-files"
        ledger.write_text(ledger.read_text().removeprefix(f"/ulpine {owner}\n"))
    files = sorted(tmp_path.rglob("*"))
    for other in VERBS.keys() - {owner}:
        assert_refused(write(other), "another of ulpine's verbs")
    assert sorted(tmp_path.rglob("*")) == files
    assert write(owner).code == code != 2


def test_an_empty_value_is_refused(tmp_path):
    assert_refused(ulpine("fuzz", "--count", 1, "-o", "", cwd=tmp_path), "--out")
    assert_refused(ulpine("check", FAULTY, "--out=", "--got=y.npy", cwd=tmp_path), "--out=")
    assert not list(tmp_path.iterdir())
