"""The folders of src/ depend one way."""

import re

from support import ROOT

# A folder may use the folders on the lines above its own.
ORDER = [
    {"base"},
    {"tensor"},
    {"graph"},
    {"reference"},
    {"oracle"},
    {"emit"},
    {"backend"},
    {"check"},
    {"repro"},
    {"mutate", "generate", "bisect", "precision", "bench"},
    {"reduce"},
    {"campaign"},
    {"report"},
    {"cli"},
]
LEVEL = {folder: level for level, folders in enumerate(ORDER) for folder in folders}
SOURCES = sorted(path for path in (ROOT / "src").rglob("*") if path.suffix in (".h", ".cpp"))


def folder_of(path):
    return path.relative_to(ROOT / "src").parts[0]


def includes(path):
    return re.findall(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', path.read_text(), re.MULTILINE)


def test_every_folder_has_a_place():
    folders = {folder_of(path) for path in SOURCES}
    assert "cli" in folders
    assert folders <= LEVEL.keys()


def test_a_folder_uses_only_folders_above_it():
    def allowed(folder, header):
        used = header.split("/")[0]
        return used != ".." and (used == folder or LEVEL.get(used, -1) < LEVEL[folder])

    assert [
        f"{path.relative_to(ROOT)} includes {header}"
        for path in SOURCES
        for header in includes(path)
        if not allowed(folder_of(path), header)
    ] == []


def test_only_graph_sees_protobuf():
    users = {
        folder_of(path)
        for path in SOURCES
        if any(header.startswith(("onnx/", "google/protobuf/")) for header in includes(path))
    }
    assert users == {"graph"}


def test_no_two_headers_define_one_type():
    """The linker would silently give both the same destructor."""
    homes = {}
    for path in (path for path in SOURCES if path.suffix == ".h"):
        text = path.read_text()
        namespace = re.findall(r"^namespace (ulpine\S*)", text, re.MULTILINE)[:1]
        for name in re.findall(r"^(?:struct|class|enum class) (\w+) [{:]", text, re.MULTILINE):
            homes.setdefault((*namespace, name), []).append(path.name)
    assert ("ulpine", "Tensor") in homes
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
