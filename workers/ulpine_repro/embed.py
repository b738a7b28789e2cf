"""python -m ulpine_repro.embed FILE...: prints the files' statements for src/emit/statement.h."""

import sys
from pathlib import Path

from ulpine_repro.script import OWN
from ulpine_repro.statements import parse

if __name__ == "__main__":
    paths = [Path(name) for name in sys.argv[1:]]
    own = OWN | {path.stem for path in paths}
    for path in paths:
        for each in parse(path.read_text(encoding="utf-8"), own)[0]:
            when = [name if on else f"!{name}" for name, on in each.when.items()]
            texts = [each.name, each.comments, each.code, " ".join(each.needs), " ".join(when)]
            fields = ", ".join(f'R"ulpine({text})ulpine"' for text in texts)
            print(f'{{"{path.stem}", emitter::Statement::Kind::{each.kind}, {fields}}},')
