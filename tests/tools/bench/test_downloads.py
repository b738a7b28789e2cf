"""URLs and archives, against a server that the test starts on the loopback interface."""

import gzip
import hashlib
import http.server
import io
import json
import ssl
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

import numpy as np
import pytest
from benching import AFFINE, X, bench, echo_backend, only, verdicts, write_suite
from support import assert_refused, ulpine

MODEL = AFFINE.read_bytes()
OPENSSL = Path(sys.base_prefix, "bin/openssl")


def npy(values):
    file = io.BytesIO()
    np.save(file, np.float32(values))
    return file.getvalue()


INPUT, OUTPUT = npy([[1, 2], [3, 4]]), npy([[7.5, 9], [15.5, 21]])


def tgz(files, **fields):
    """`fields` are set on each entry."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            for key, value in fields.items():
                setattr(entry, key, value)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        path = self.path.partition("?")[0]
        how, _, name = path[1:].rpartition("/")
        if how in ("moved", "loop"):
            self.send_response(302)
            self.send_header("Location", f"/{name}" if how == "moved" else path)
            return self.end_headers()
        if name not in self.server.files:
            return self.send_error(404)
        if how == "busy" and len(self.server.asked) == 1:
            return self.send_error(503)
        body = self.server.files[name]
        etag = f'"{hashlib.sha256(body).hexdigest()}"'
        if how == "tagged" and self.headers["If-None-Match"] == etag:
            self.send_response(304)
            return self.end_headers()
        self.server.sent += 1
        self.send_response(200)
        if how == "tagged":
            self.send_header("ETag", etag)
        if how == "encoded":
            body = body if name.endswith(".tgz") else gzip.compress(body)
            self.send_header("Content-Encoding", "gzip")
        if how != "unsized":
            self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if how in ("cut", "unsized") else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.sent = {"affine.onnxtxt": MODEL}, [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetching(tmp_path):
    """bench, with a cache of its own."""
    env = {"XDG_CACHE_HOME": tmp_path / "cache", "no_proxy": "127.0.0.1"}
    return lambda *flags: bench(*flags, env=env)


def cached(tmp_path):
    return sorted(path for path in (tmp_path / "cache").rglob("*") if path.is_file())


def test_what_has_not_changed_is_sent_once(server, fetching, tmp_path):
    server.files["out.tgz"] = tgz({"./set/output_0.npy": OUTPUT, "./._set": b"from macOS"})
    server.files["in.tgz"] = tgz({"./set/input_0.npy": INPUT, "./.DS_Store": b"from macOS"})
    digest = hashlib.sha256(MODEL).hexdigest().upper()
    suite = write_suite(
        tmp_path,
        f"""
        [[case]]
        model = {{ url = "{server.url}/moved/affine.onnxtxt", sha256 = "{digest}" }}
        inputs = "{server.url}/tagged/in.tgz?version=1"
        expected_outputs = "{server.url}/tagged/out.tgz"
        """,
    )
    for _ in range(2):
        entry = only(fetching(suite, "--verify"))
        assert (entry["verdict"], entry["against"]) == ("ok", "expected")
        assert server.sent == 3


@pytest.mark.parametrize("how", ["", "tagged/"])
def test_a_url_whose_content_has_changed_is_fetched_again(server, fetching, how):
    flags = [AFFINE, "--input", X, "--expected_output", f"{server.url}/{how}y.npy"]
    server.files["y.npy"] = OUTPUT
    assert verdicts(fetching(*flags)) == ["ok"]
    server.files["y.npy"] = INPUT
    assert verdicts(fetching(*flags)) == ["wrong"]
    del server.files["y.npy"]
    assert_refused(fetching(*flags), "404")


@pytest.mark.parametrize("path", ["busy/affine.onnxtxt", "encoded/affine.onnxtxt", "encoded/a.tgz"])
def test_a_busy_or_a_compressing_server_gives_the_same_file(server, fetching, path):
    server.files["a.tgz"] = tgz({"model.onnxtxt": MODEL, "input_0.npy": INPUT})
    digest = hashlib.sha256(server.files[path.partition("/")[2]]).hexdigest()
    assert only(fetching(f"{server.url}/{path}#sha256={digest}", "--verify"))["verdict"] == "ok"


def test_a_certificate_may_be_in_a_folder(server, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "trusted/own.pem"
    certificate.parent.mkdir()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([OPENSSL, *request.split(), "-keyout", key, "-out", certificate], check=True)
    subprocess.run([OPENSSL, "rehash", certificate.parent], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    url = f"https://127.0.0.1:{server.server_port}/affine.onnxtxt"
    env = {"XDG_CACHE_HOME": tmp_path / "cache", "no_proxy": "127.0.0.1"}
    assert_refused(bench(url, env=env), "certificate")
    assert bench(url, env=env | {"SSL_CERT_DIR": certificate.parent}).code == 0


def test_without_a_server_the_earlier_copy_serves(server, fetching):
    assert fetching(f"{server.url}/affine.onnxtxt").code == 0
    server.shutdown()
    server.server_close()
    outcome = fetching(f"{server.url}/affine.onnxtxt")
    assert outcome.code == 0 and "may be out of date" in outcome.stderr
    assert_refused(fetching(f"{server.url}/affine.onnxtxt", "--verify"), "out of date", "sha256")


def test_an_archive_may_hold_a_whole_case(fetching, tmp_path):
    files = {"model.onnxtxt": MODEL, "input_0.npy": INPUT, "output_0.npy": OUTPUT}
    archive = tmp_path / "a case.tar.gz"
    archive.write_bytes(tgz(files))
    assert only(fetching(archive.as_uri(), "--verify"))["against"] == "expected"
    archive.write_bytes(tgz(files | {"output_0.npy": INPUT}))
    assert verdicts(fetching(archive, "--verify")) == ["wrong"]


@pytest.mark.parametrize(
    ("path", "flags", "cause"),
    [
        ("gone.onnx", [], "404"),
        ("cut/affine.onnxtxt", [], "cut off"),
        ("unsized/case.tgz", [], "damaged"),
        ("loop/affine.onnxtxt", [], "redirects"),
        (f"affine.onnxtxt#sha256={'0' * 64}", [], hashlib.sha256(MODEL).hexdigest()),
        ("affine.onnxtxt#sha256=abc", [], "64 hexadecimal digits"),
        ("affine.onnxtxt", ["--max-download", "100"], "--max-download"),
    ],
)
def test_a_bad_download_is_refused_and_not_kept(server, fetching, tmp_path, path, flags, cause):
    server.files["case.tgz"] = tgz({"model.onnx": np.random.default_rng(0).bytes(100_000)})
    url = f"{server.url}/{path}"
    assert_refused(fetching(url, *flags), url.partition("#")[0], cause)
    assert cached(tmp_path) == []


def test_a_damaged_copy_in_the_cache_is_fetched_again(server, fetching, tmp_path):
    url = f"{server.url}/affine.onnxtxt#sha256={hashlib.sha256(MODEL).hexdigest()}"
    assert fetching(url).code == 0
    (copy,) = cached(tmp_path)
    copy.write_bytes(b"damaged")
    assert (fetching(url).code, len(server.asked)) == (0, 2)


def test_results_do_not_hold_a_url_s_secrets(server, fetching):
    outcome = fetching(server.url.replace("//", "//me:secret@") + "/affine.onnxtxt?token=secret")
    assert only(outcome)["info"]["model"] == f"{server.url}/affine.onnxtxt"
    assert "secret" not in outcome.stdout


def test_cases_with_urls_that_end_alike_are_named_without_secrets(server, fetching, tmp_path):
    suites = []
    for name in ("one", "two"):
        url = server.url.replace("//", "//me:hush@") + f"/affine.onnxtxt?token=hush{name}"
        (tmp_path / name).mkdir()
        suites.append(write_suite(tmp_path / name, f"[[case]]\nmodel = '{url}'"))
    outcome = fetching(*suites, "-o", tmp_path / "out", "--html", tmp_path / "out/page.html")
    shown = f"{server.url}/affine.onnxtxt"
    assert [entry["info"]["name"] for entry in outcome.json["benchmarks"]] == [
        shown,
        f"{shown} (2)",
    ]
    written = [*(tmp_path / "out").iterdir(), *cached(tmp_path)]
    texts = [outcome.stdout, outcome.stderr, *(f"{path} {path.read_text()}" for path in written)]
    assert not any("hush" in text for text in texts)


@pytest.mark.parametrize(
    "url",
    [
        "s3://key:hush@bucket/m.onnx?signature=hush",
        "S3://key:hush/hush@bucket/m.onnx#hush",
        "gs://key:hush@hush/hush@bucket.example/m.onnx?token=hush=hush",
        "file://me:hush@elsewhere/m.onnx",
    ],
)
def test_a_refused_url_keeps_its_secrets(fetching, tmp_path, url):
    suite = write_suite(tmp_path, f"[[case]]\nmodel = '{url}'")
    for outcome in (
        fetching(url, "-o", tmp_path / "out"),
        fetching(suite),
        *(fetching(AFFINE, "--input", f"{mark}{url}") for mark in ("", "x=", "2x2xf32=@")),
        fetching(AFFINE, "--compare", url),
        ulpine("check", url, "--json"),
        ulpine("check", AFFINE, "--input", url),
        ulpine("bisect", url),
    ):
        assert_refused(outcome, "m.onnx")
        assert "hush" not in outcome.stdout + outcome.stderr
    assert not any("hush" in path.read_text() for path in (tmp_path / "out").iterdir())


def test_a_spec_in_a_folder_an_archive_or_a_download_is_not_run(server, fetching, tmp_path):
    spec = echo_backend(tmp_path / "program")
    files = {
        "model.onnxtxt": MODEL,
        "ulpine.json": json.dumps(
            {"format": 1, "backends": [spec], "against": spec, "samples": [0]}
        ).encode(),
        "suite.toml": f"backends = '{spec}'\n[[case]]\nmodel = '{AFFINE}'".encode(),
    }
    (tmp_path / "case").mkdir()
    for name, content in files.items():
        (tmp_path / "case" / name).write_bytes(content)
    server.files |= files | {"case.tgz": tgz(files)}
    for source in (tmp_path / "case", f"{server.url}/case.tgz"):
        assert only(fetching(source, "--verify"))["info"]["backend"] == "ort"
    assert_refused(fetching(f"{server.url}/suite.toml"), "suite.toml")
    assert not (tmp_path / "program.calls").exists()


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("../../../escaped", {}, "leave its folder"),
        ("inside/../../../../escaped", {}, "leave its folder"),
        ("{tmp}/escaped", {}, "leave its folder"),
        ("input_0.npy", {"type": tarfile.SYMTYPE, "linkname": "../../../escaped"}, "link"),
        ("input_0.npy", {"type": tarfile.LNKTYPE, "linkname": "../../../escaped"}, "link"),
        ("input_0.npy", {"type": tarfile.FIFOTYPE}, "special file"),
    ],
)
def test_an_entry_cannot_leave_its_folder(fetching, tmp_path, name, fields, cause):
    archive = tmp_path / "in.tgz"
    archive.write_bytes(tgz({name.format(tmp=tmp_path): b""}, **fields))
    assert_refused(fetching(AFFINE, "--input", archive), archive, cause)
    assert cached(tmp_path) == [] and not (tmp_path / "escaped").exists()


def test_an_archive_s_contents_are_bounded(fetching, tmp_path):
    archive = tmp_path / "in.tgz"
    archive.write_bytes(tgz({f"part{i}": bytes(400_000) for i in range(3)}))
    assert_refused(fetching(AFFINE, "--input", archive, "--max-download", "1M"), archive, "1.0 MiB")
    archive.write_bytes(tgz({f"folder{i}": b"" for i in range(10_001)}, type=tarfile.DIRTYPE))
    assert_refused(fetching(AFFINE, "--input", archive), archive, "10000 entries")
    assert cached(tmp_path) == []


def test_the_default_limit_needs_no_unpacking(fetching, tmp_path):
    entry = tarfile.TarInfo("input_0.npy")
    entry.size = (16 << 30) + 1
    (tmp_path / "in.tar").write_bytes(entry.tobuf(tarfile.GNU_FORMAT) + bytes(1024))
    assert_refused(fetching(AFFINE, "--input", tmp_path / "in.tar"), "16.0 GiB")


def test_what_follows_the_last_entry_is_not_read_without_end(fetching, tmp_path):
    (tmp_path / "in.tgz").write_bytes(
        tgz({"input_0.npy": INPUT}) + gzip.compress(bytes(1 << 24)) * 64
    )
    assert_refused(fetching(AFFINE, "--input", tmp_path / "in.tgz"), "in.tgz", "last entry")


def test_an_archive_without_inputs_is_not_taken_for_zeros(fetching, tmp_path):
    (tmp_path / "in.tgz").write_bytes(tgz({"x.npy": INPUT}))
    assert_refused(fetching(AFFINE, "--input", tmp_path / "in.tgz"), "in.tgz", "input_0.npy")


def test_a_damaged_archive_is_not_blamed_on_the_backend(fetching, tmp_path):
    whole = gzip.compress(gzip.decompress(tgz({"output_0.npy": OUTPUT})), compresslevel=0)
    changed = whole.replace(np.float32(21).tobytes(), np.float32(22).tobytes())
    archive = tmp_path / "out.tgz"
    for content in (changed, whole[:-4]):
        archive.write_bytes(content)
        assert_refused(fetching(AFFINE, "--expected_output", archive), archive, "damaged")
    assert cached(tmp_path) == []
