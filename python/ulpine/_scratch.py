"""A temporary folder that the program removes later, if this process is killed."""

from __future__ import annotations

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Named and locked as src/base/drafts.cpp expects."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    with tempfile.TemporaryDirectory(".part", f".ulpine-{boot}-{os.getpid()}-") as folder:
        lock = os.open(folder, os.O_RDONLY)
        try:
            with suppress(OSError):  # not every file system has locks
                fcntl.flock(lock, fcntl.LOCK_SH)
            yield Path(folder)
        finally:
            os.close(lock)
