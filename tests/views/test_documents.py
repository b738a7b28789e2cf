"""Every document names its verb, and `report` opens those from before they did."""

import json

import pytest
from support import EXAMPLES, assert_refused, ulpine

PAD = EXAMPLES / "pad-maxpool.onnxtxt"
# In this order: replay and merge read the campaign. drift and scan have their own tests.
COMMANDS = {
    "check": [PAD],
    "compare": [PAD, PAD],
    "run": [PAD, "-o", "outputs"],
    "bisect": [PAD],
    "reduce": [PAD, "-o", "bug"],
    "mutate": [PAD, "--count", 1, "-o", "mutants"],
    "fuzz": ["--ops", "Add", "--count", 2, "-o", "campaign"],
    "replay": ["campaign", "--test", 0],
    "merge": ["campaign", "-o", "merged"],
    "bench": [PAD, "--benchmark-min-time", "1x"],
    "precision": ["relu", "--evaluations", 100],
    "backends": ["ort"],
}
WITHOUT_A_PAGE = ("run", "mutate", "backends")


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    folder = tmp_path_factory.mktemp("documents")
    return {verb: ulpine(verb, *args, "--json", cwd=folder).json for verb, args in COMMANDS.items()}


def test_each_names_its_format_and_verb(documents):
    for verb, document in documents.items():
        assert (document["format"], document["verb"]) == (1, verb)


@pytest.mark.parametrize("named", [True, False])
def test_report_finds_the_page(documents, tmp_path, named):
    for verb, document in documents.items():
        fields = {key: value for key, value in document.items() if named or key != "verb"}
        (file := tmp_path / f"{verb}.json").write_text(json.dumps(fields))
        outcome = ulpine("report", file, "--json")
        if verb in WITHOUT_A_PAGE:
            assert_refused(outcome, "not what check")
        else:
            assert outcome.json["verb"] == ("fuzz" if verb == "merge" else verb)


@pytest.mark.parametrize(
    "fields",
    [{"verb": "check", "path": "check.html"}, {"verb": "<b>", "sites": []}, {"verb": 1}],
    ids=["of-report", "unknown", "no-text"],
)
def test_a_name_that_leads_to_no_page(tmp_path, fields):
    (tmp_path / "x.json").write_text(json.dumps({"format": 1, **fields}))
    assert_refused(ulpine("report", tmp_path / "x.json"), "not what check")
