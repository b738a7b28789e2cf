"""The package's extras, one for each folder of workers/ that has a backend."""

from pathlib import Path
from runpy import run_path
from typing import Any

WORKERS = Path(__file__).resolve().parents[2] / "workers"


def dynamic_metadata(settings: Any, project: Any) -> dict[str, Any]:
    extras = {
        folder.name.removesuffix("_worker"): run_path(str(folder / "__init__.py"))["EXTRA"]
        for folder in sorted(WORKERS.glob("*_worker"))
    }
    return {"optional-dependencies": {**extras, "ray": ["ray"]}}
