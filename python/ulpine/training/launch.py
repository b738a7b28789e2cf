"""What `ulpine drift` runs, in an interpreter that need not have ulpine installed."""

import importlib
import importlib.util
import sys
from pathlib import Path

PACKAGE = "ulpine_training"


def main() -> None:
    here = Path(__file__).resolve().parent
    # Loaded as a package, so that no module here hides one that the user's model imports.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location(PACKAGE, here / "__init__.py")
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{PACKAGE}.serve").serve()


if __name__ == "__main__":
    main()
