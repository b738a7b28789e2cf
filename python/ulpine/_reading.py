"""Result objects from the program's JSON."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ._results import Element, Finding, Node, Output, Result, Suspect
from ._subject import Subject

Json = dict[str, Any]
ACCURACY = ("rms_error", "sqnr_db", "cosine", "gain_error")


def number(value: Any) -> float:
    """Whole numbers stay exact; "inf" and "nan" are text."""
    return value if isinstance(value, int) else float(value)


def read_element(json: Json) -> Element:
    return Element(
        index=tuple(json["index"]),
        got=number(json["got"]),
        expected=number(json["expected"]),
        band=float(json["band"]),
    )


def read_output(json: Json) -> Output:
    return Output(
        name=json["name"],
        verdict=json["verdict"],
        type=json["type"],
        elements=json["elements"],
        wrong=json["wrong"],
        undecided=json["undecided"],
        undecided_reasons={each["reason"]: each["elements"] for each in json["undecided_reasons"]},
        max_abs_error=float(json["max_abs_error"]),
        max_sigma=float(json["max_sigma"]),
        detectable=float(json["detectable"]),
        worst=read_element(json["worst"]) if "worst" in json else None,
        problem=json.get("problem"),
        pattern=json.get("pattern", {}).get("text"),
        **{key: float(json[key]) for key in ACCURACY if key in json},
    )


def read_result(json: Json, subject: Subject) -> Result:
    first_wrong = json.get("inside", {}).get("first_wrong")
    return Result(
        json=json,
        verdict=json["verdict"],
        model=subject.name if json["model"] == subject.path else json["model"],
        backend=json["backend"],
        sample=json["sample"],
        outputs=tuple(map(read_output, json["outputs"])),
        product=json.get("product"),
        version=json.get("version"),
        message=json.get("message"),
        hint=json.get("hint"),
        overflow_node=json.get("overflow_node"),
        trusted_nodes=tuple(json["trusted_nodes"]),
        unreached=tuple(json.get("unreached", ())),
        path=Path(json["path"]) if "path" in json else None,
        first_wrong=read_node(first_wrong, subject) if first_wrong else None,
        cause=json.get("cause"),
        notes=tuple(json.get("notes", ())),
    )


def read_results(document: Json, subject: Subject) -> tuple[Result, ...]:
    return tuple(read_result(each, subject) for each in document["results"])


def read_node(json: Json, subject: Subject) -> Node:
    index = json["index"]
    module = subject.modules[index] if 0 <= index < len(subject.modules) else None
    if subject.is_program:
        module = json["node"].removesuffix(", backward").partition(" in ")[2]
    return Node(name=json["node"], op=json["op"], index=index, module=module)


def read_suspect(json: Json, subject: Subject) -> Suspect:
    return Suspect(
        **vars(read_node(json, subject)),
        passes=tuple(json["passes"]),
        cause=json["cause"],
        cure=json.get("cure"),
        group=tuple(read_node(each, subject) for each in json.get("group", ())),
        result=read_result(json["result"], subject),
    )


def read_finding(json: Json, campaign: Path) -> Finding:
    return Finding(
        id=json["id"],
        bug=json["bug"],
        title=json["title"],
        verdict=json["verdict"],
        backend=json["backend"],
        ops=tuple(json["ops"]),
        passes=tuple(json["passes"]),
        summary=json["summary"],
        tests=json["tests"],
        known=json["known"],
        path=campaign / json["path"],
    )
