"""Headless Chromium, driven over its debugging pipe."""

import base64
import hashlib
import json
import os
import select
import subprocess
from pathlib import Path

from support import CACHE, ROOT

PATIENCE_SECONDS = 120


def find_chromium():
    """The one that setup-chromium has unpacked, unless ULPINE_CHROMIUM names another."""
    if named := os.environ.get("ULPINE_CHROMIUM"):
        return named
    key = hashlib.sha256((ROOT / "tests/views/setup-chromium").read_bytes()).hexdigest()[:12]
    folder = CACHE / f"chromium-{key}"
    return folder / "chromium" if (folder / ".complete").exists() else None


class Browser:
    def __init__(self, program, profile):
        # The pipe is descriptors 3 and 4. Chromium's sandbox cannot be had as root.
        flags = ["--headless", "--remote-debugging-pipe", "--disable-gpu", "--hide-scrollbars"]
        flags += ["--disable-background-networking", f"--user-data-dir={profile}"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", program, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.unread, self.events, self.calls, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")

    def close(self):
        self.process.stdin.close()
        self.process.wait(PATIENCE_SECONDS)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0], "no answer"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        raw, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(raw)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def run(self, script):
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def open(self, page, scheme="light", width=1120):
        """Fails if the page has an error, asks for any other file, or is wider than the window."""
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)
        self.events.clear()
        address = Path(page).resolve().as_uri()
        self.call("Page.navigate", url=address)
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.require_sound()
        asked = {each["request"]["url"] for each in self.seen("Network.requestWillBeSent")}
        assert asked - {"data:,"} == {address}
        assert self.run("document.documentElement.scrollWidth") <= width

    def require_sound(self):
        assert not self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded")
        assert not any(word in self.text() for word in ("undefined", "[object", "null"))

    def unfold(self):
        self.run("""Promise.all([...document.querySelectorAll("details:not([open])")].map(
            (node) => new Promise((done) => { node.ontoggle = done; node.open = true; })))""")
        self.require_sound()

    def texts(self, selector):
        nodes = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.run(f"{nodes}.map((node) => node.textContent)")

    def text(self):
        return self.texts("main")[0]

    def tip_at(self, x, y):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        return self.texts("#tip:not([hidden])")

    def screenshot(self):
        width, height = self.run("[innerWidth, document.body.offsetHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
        picture = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        return base64.b64decode(picture["data"])
