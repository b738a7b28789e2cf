"""Temporary files that the program removes later, if this process is killed."""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

SHARED_MEMORY = "/dev/shm"
# A container's is often 64 MiB, which PyTorch's data loaders need.
LEAST_FREE_MEMORY = 1 << 30


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[Path]:
    """Named and locked as src/base/drafts.cpp expects."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    with tempfile.TemporaryDirectory(".part", f".ulpine-{boot}-{os.getpid()}-", parent) as folder:
        lock = os.open(folder, os.O_RDONLY)
        try:
            with suppress(OSError):  # not every file system has locks
                fcntl.flock(lock, fcntl.LOCK_SH)
            yield Path(folder)
        finally:
            os.close(lock)


class Scratch(ExitStack):
    """A folder on disk and one in shared memory, each made when it is first needed."""

    def __init__(self) -> None:
        super().__init__()
        self.folders: list[Path] = []

    def new_folder(self, parent: str | None) -> Path:
        self.folders.append(self.enter_context(scratch_folder(parent)))
        return self.folders[-1]

    @cached_property
    def disk(self) -> Path:
        return self.new_folder(None)

    @cached_property
    def memory(self) -> Path:
        return self.new_folder(SHARED_MEMORY)

    def place(self, name: str, size: int) -> Path:
        """For a file of that many bytes: in shared memory, if that has ample room."""
        with suppress(OSError):
            if shutil.disk_usage(SHARED_MEMORY).free > LEAST_FREE_MEMORY + 4 * size:
                return self.memory / name
        return self.disk / name

    def without_folders(self, message: str) -> str:
        for folder in self.folders:
            message = message.replace(f"{folder}{os.sep}", "")
        return message
