"""A real S3 server behind a proxy that misbehaves as the clouds' own services can."""

import http.client
import json
import random
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from paratune.storage.bucket import connect
from paratune.storage.locate import locate
from paratune.storage.result import open_result
from servers import Minio
from support import EN_DE, attempt, paratune, refusal, write, write_corpus

STATUS = {"RequestTimeout": 400, "ConditionalRequestConflict": 409}


class Proxy(BaseHTTPRequestHandler):
    """The server's `fault` maps a request to an S3 error's code, "stall", "no answer" or None."""

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.fault(self)
        if fault in STATUS:
            error = f"<Error><Code>{fault}</Code></Error>".encode()
            return self.answer(STATUS[fault], [("Content-Length", len(error))], error)
        if fault != "stall":
            upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
            upstream.request(self.command, self.path, body, dict(self.headers))
            reply = upstream.getresponse()
            content = reply.read()
        if fault:
            return self.rfile.read()  # This waits until the client hangs up.
        headers = [pair for pair in reply.getheaders() if pair[0] != "Transfer-Encoding"]
        return self.answer(reply.status, headers, content)

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    server = Minio(tmp_path_factory.mktemp("minio"))
    yield server
    server.kill()


@pytest.fixture
def proxy(minio, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Proxy)
    server.upstream, server.fault = minio.ports[0], lambda _: None
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    own = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}"}
    for name, value in (minio.variables() | own | {"PARATUNE_RETRY_SECONDS": "3"}).items():
        monkeypatch.setenv(name, value)
    connect.cache_clear()
    yield server
    server.shutdown()


def once(fault, when):
    def choose(request):
        if not choose.happened and when(request):
            choose.happened = True
            return fault
        return None

    choose.happened = False
    return choose


def commits(request):
    return "If-None-Match" in request.headers


@pytest.mark.parametrize(
    ("fault", "when"),
    [
        ("stall", lambda request: request.command == "GET"),
        ("stall", lambda request: request.command == "POST"),
        ("stall", commits),
        ("no answer", commits),
        ("ConditionalRequestConflict", commits),
        (
            "RequestTimeout",
            lambda request: "corpus.de" in request.path and request.command == "PUT",
        ),
    ],
)
def test_a_command_outlasts_a_fault(proxy, fault, when):
    proxy.fault, out = once(fault, when), locate(f"s3://test/{uuid.uuid4().hex}")
    paratune("select", "--data", write_corpus("in", [("a", "b")]), *EN_DE, "--out", out)
    assert proxy.fault.happened and open_result(out).read("corpus.de") == b"b\n"


def test_a_part_of_an_upload_may_time_out(proxy, monkeypatch):
    monkeypatch.setenv("PARATUNE_RETRY_SECONDS", "60")
    proxy.fault = once("RequestTimeout", lambda request: "partNumber=2" in request.path)
    Path("large").write_bytes(content := random.Random(1).randbytes(9 << 20))
    locate("s3://test/large").take(Path("large"))
    assert proxy.fault.happened and locate("s3://test/large").read_if_present() == content


def test_a_writer_whose_answer_was_lost_still_knows_that_it_won(proxy):
    proxy.fault, place = once("no answer", commits), locate("s3://test/claim")
    assert place.create(b"mine") and not place.create(b"another's")


@pytest.mark.parametrize("fault", ["stall", "RequestTimeout"])
def test_a_lasting_fault_ends_with_its_cause(proxy, monkeypatch, fault):
    monkeypatch.setenv("PARATUNE_RETRY_SECONDS", "0.3")
    proxy.fault = lambda _: fault
    outcome = attempt("status", "s3://test/run")
    assert outcome.code == 1 and ("timed out" if fault == "stall" else fault) in outcome.err


def test_federated_google_credentials_are_explained(proxy, monkeypatch):
    endpoint = f"http://127.0.0.1:{proxy.server_port}"
    federated = {"type": "external_account", "token_url": endpoint, "audience": "dummy"}
    monkeypatch.setenv(
        "GOOGLE_APPLICATION_CREDENTIALS", str(write("g.json", json.dumps(federated)))
    )
    monkeypatch.setenv("GOOGLE_BASE_URL", endpoint)
    message = refusal("status", "gs://test/run")
    assert "external_account are not supported" in message and "GOOGLE_BEARER_TOKEN" in message

    tokens = []
    proxy.fault = lambda request: tokens.append(request.headers["Authorization"])
    monkeypatch.setenv("GOOGLE_BEARER_TOKEN", "dummy-token")
    attempt("status", "gs://test/run")
    assert set(tokens) == {"Bearer dummy-token"}
