"""Keeps `ulpine serve` running for this process. src/cli/serve has what the two say."""

from __future__ import annotations

import atexit
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from .__main__ import environment, find_program

SECONDS_TO_END = 5
COARSEST_FILE_CLOCK_NS = 10**7


def surroundings() -> tuple[object, ...]:
    """What a child inherits or imports by, and may have changed since the last one started."""
    variables = environment()
    variables.pop("PYTEST_CURRENT_TEST", None)  # which differs in every test
    status = Path("/proc/self/status").read_bytes()
    return variables, [*sys.path], re.findall(rb"\n(?:Umask|Uid|Gid|Cpus_allowed):.*", status)


class Server:
    """It answers one request at a time."""

    def __init__(self) -> None:
        self.surroundings = surroundings()
        self.started = time.time_ns() - COARSEST_FILE_CLOCK_NS
        self.is_stale = self.is_busy = False
        self.stream, theirs = socket.socketpair()
        for end in (self.stream, theirs):
            end.settimeout(None)
        self.last_words = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        with theirs:
            self.process = subprocess.Popen(
                [find_program(), "serve"],
                env=environment(),
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self.last_words,
            )
        running.add(self)

    def ask(self, words: Sequence[bytes]) -> dict[str, Any]:
        line, self.is_busy = bytearray(), True
        with suppress(ConnectionError):
            self.stream.sendall(b"\0".join([b"%d" % len(words), *words, b""]), socket.MSG_NOSIGNAL)
            while not line.endswith(b"\n") and (part := self.stream.recv(1 << 20)):
                line += part
        if line.endswith(b"\n"):
            self.is_busy = False
            return dict(json.loads(line))
        status = self.process.wait()
        self.last_words.seek(0)
        return {"status": status, "ends": True, "died": self.last_words.read()}

    def let_go(self) -> None:
        running.discard(self)
        self.stream.close()
        self.last_words.close()

    def end(self) -> None:
        """An idle one first ends its workers. One that is at work ends once the stream closes."""
        with suppress(OSError):
            self.stream.shutdown(socket.SHUT_RDWR if self.is_busy else socket.SHUT_WR)
        try:
            self.process.wait(SECONDS_TO_END)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        finally:
            self.let_go()


# Each thread takes its own, by operations that need no lock, as a fork could leave one held.
running: set[Server] = set()
idle: list[Server] = []


def take_server() -> Server:
    now = surroundings()
    while True:
        try:
            server = idle.pop()
        except IndexError:
            return Server()
        if server.surroundings == now and not server.is_stale and server.process.poll() is None:
            return server
        server.end()


def request(arguments: Sequence[str], alone: bool = False) -> dict[str, Any]:
    """`alone`: it gets a server of its own, with no worker of another request."""
    words = [os.fsencode(word) for word in (os.getcwd(), *arguments)]
    if any(b"\0" in word for word in words):
        raise ValueError("embedded null byte")
    server, reply = Server() if alone else take_server(), {"ends": True}
    try:
        reply = server.ask(words)
    finally:
        if alone or reply["ends"]:
            server.end()
        else:
            idle.append(server)
    return reply


@atexit.register
def end_servers() -> None:
    while idle:
        idle.pop().end()


def notice_edited_modules() -> None:
    """A worker may have imported them, and would not do so again."""
    for module in [*sys.modules.values()]:
        is_module = issubclass(type(module), ModuleType)  # a lazy one must not be asked anything
        file = is_module and object.__getattribute__(module, "__dict__").get("__file__")
        if isinstance(file, str) and "site-packages" not in file:
            with suppress(OSError):
                stamp = os.stat(file).st_ctime_ns
                for server in [*idle]:
                    server.is_stale |= stamp >= server.started


def leave_servers_to_the_parent() -> None:
    idle.clear()
    for server in [*running]:
        server.let_go()
        server.process.poll()  # learns that it is no child of ours


os.register_at_fork(after_in_child=leave_servers_to_the_parent)
