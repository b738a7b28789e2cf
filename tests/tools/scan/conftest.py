import os
import re
import subprocess
from pathlib import Path

import pytest
from support import CACHE, ROOT, ulpine

FIXTURES = Path(__file__).parent / "fixtures"


class Scanner:
    """Runs `ulpine scan` and its clang, always with the CUDA headers that scan installs."""

    fixtures = FIXTURES

    def __init__(self):
        outcome = ulpine("scan", "--print-paths", timeout=1800)
        assert outcome.code == 0, outcome.stderr
        self.paths = dict(line.split("=", 1) for line in outcome.stdout.splitlines())

    def __call__(self, *args, **options):
        return ulpine("scan", *args, env={"CUDA_HOME": self.paths["cuda"]}, **options)

    def json(self, *args, **options):
        outcome = self("--json", *args, **options)
        assert outcome.code == 0, outcome.stdout + outcome.stderr
        return outcome.json

    def clang(self, source, output, *flags):
        command = [self.paths["clang"], "-w", "-emit-llvm", "-c", *flags, source, "-o", output]
        subprocess.run(command, check=True)
        return output

    def device_flags(self, arch):
        tools = Path(self.paths["passes"]).parents[1]
        return [
            *("-xcuda", "--cuda-device-only", f"--cuda-gpu-arch={arch}", "-nocudalib"),
            *(f"--cuda-path={tools}/cuda", "-isystem", self.paths["cuda"]),
            "--cuda-noopt-device-debug",
        ]

    @staticmethod
    def marked(fixture, arch=None):
        """What the fixture's comments promise, as (line, "f32>f16" or "f32>f16:store")."""
        marks = []
        for number, line in enumerate((FIXTURES / fixture).read_text().splitlines(), 1):
            found = re.search(r"// ! (?:(sm_\d+) )?(.*)", line)
            if found and found[1] in (None, arch):
                marks += [(number, mark) for mark in found[2].split()]
        return sorted(marks)

    @staticmethod
    def found(report, hazards=True):
        return sorted(
            (site["line"], f"{site['from']}>{site['to']}" + hazards * f":{site['hazard']}")
            for site in report["sites"]
        )


@pytest.fixture(scope="session")
def scan():
    return Scanner()


@pytest.fixture(scope="session")
def headers_of():
    """headers_of(BACKEND) is the include folder of its package. TensorFlow's holds Eigen."""

    def find(name):
        wanted = (ROOT / f"workers/{name}_worker/requirements.txt").read_text()
        for copy in CACHE.glob("backend-*/requirements.txt"):
            if copy.read_text() == wanted:
                return next(copy.parent.glob(f"lib/python*/site-packages/{name}/include"))
        missing = pytest.fail if os.environ.get("ULPINE_REQUIRE_BACKENDS") == "1" else pytest.skip
        missing(f"{name} is not installed: scripts/setup {name}")

    return find
