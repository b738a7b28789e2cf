"""Runs a bundle of Glow's: model.o, model.weights.bin, and model.h, which lays out its memory."""

import math
import os
import re
import signal
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

from ulpine_worker import BadOption, Crashed, Unsupported

ELEMENT_TYPES = {
    "float": "float32",
    "float16": "float16",
    "float64": "float64",
    "index32": "int32",
    "index64": "int64",
    "bool": "bool",
}
# It says 0 when it is ready, and then the model's status for each byte that it reads. Inputs and
# outputs are in the shared file "mutable". Descriptor 1 is left to the model.
DRIVER = r"""
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

extern struct { uint64_t constants, mutables, activations, alignment; } model_config;
int model(void *constants, void *mutables, void *activations);

static void *map(const char *name, uint64_t size) {
  const int file = open(name, O_RDWR | O_CREAT, 0600);
  if (file < 0 || ftruncate(file, size + 1) != 0) return MAP_FAILED;
  return mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

int main(void) {
  const int replies = dup(1);
  dup2(2, 1);
  void *constants = map("model.weights.bin", model_config.constants);
  void *mutables = map("mutable", model_config.mutables), *activations;
  if (constants == MAP_FAILED || mutables == MAP_FAILED ||
      posix_memalign(&activations, model_config.alignment, model_config.activations + 1) != 0) {
    perror("the driver has no memory for the bundle");
    return 1;
  }
  for (char failed = 0; write(replies, &failed, 1) == 1 && read(0, &failed, 1) == 1;)
    failed = model(constants, mutables, activations) != 0;
  return 0;
}
"""


def read_header(header: str) -> dict[str, tuple[str, tuple[int, ...], int]]:
    """The type, the shape and the offset of each input and output, by name."""
    entry = r'Name: "(.*)"\n.*Type: (\w+).*<([\d x]*)>\n(?:.*Size: .*\n)+.*Offset: (\d+)'
    places = {}
    for name, kind, sizes, offset in re.findall(entry, header.partition("// Constants:")[0]):
        if kind not in ELEMENT_TYPES:
            raise Unsupported(f"Glow's type {kind} is none of ONNX's")
        shape = tuple(int(size) for size in re.findall(r"\d+", sizes))
        places[name] = ELEMENT_TYPES[kind], shape, int(offset)
    return places


def link_driver(folder: Path) -> None:
    compiler = os.environ.get("CC") or "cc"
    command = [*compiler.split(), "-no-pie", "model.o", "-x", "c", "-", "-lm", "-o", "driver"]
    try:
        done = subprocess.run(command, input=DRIVER, text=True, capture_output=True, cwd=folder)
    except OSError as error:
        raise BadOption(f"a bundle needs a C compiler, cc or $CC: {error}") from error
    if missing := re.search(r"undefined (reference|symbol).*", done.stderr):
        raise RuntimeError(f"the bundle does not link: {missing[0]}")
    if done.returncode != 0:
        raise BadOption(f"{compiler} cannot link a bundle: {done.stderr}")


class Bundle:
    """`arrays` are its inputs and outputs, in the memory of a process that runs it on request."""

    def __init__(self, folder: Path) -> None:
        places = read_header((folder / "model.h").read_text())
        link_driver(folder)
        pipe = subprocess.PIPE
        self.driver = subprocess.Popen(["./driver"], 0, stdin=pipe, stdout=pipe, cwd=folder)
        self.wait()
        memory = np.memmap(folder / "mutable")
        self.arrays = {
            name: np.frombuffer(memory, dtype, math.prod(shape), offset).reshape(shape)
            for name, (dtype, shape, offset) in places.items()
        }

    def __del__(self) -> None:
        if hasattr(self, "driver"):
            self.driver.kill()
            self.driver.communicate()

    def wait(self) -> None:
        driver: Any = self.driver
        failed = driver.stdout.read(1)
        if failed == b"\0":
            return
        if not failed and driver.wait() < 0:
            raise Crashed(f"the bundle was killed by {signal.Signals(-driver.returncode).name}")
        raise RuntimeError("the bundle returned an error" if failed else "the driver gave up")

    def call(self) -> None:
        driver: Any = self.driver
        driver.stdin.write(b"\0")
        self.wait()
