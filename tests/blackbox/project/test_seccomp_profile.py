"""weft under scripts/deploy/seccomp.json, which denies every system call that it does not list."""

import contextlib
import gzip
import json
import random
import re
import signal
from pathlib import Path

import pytest

from support.acme import Scripted, presented
from support.certificates import secured
from support.http1 import request, response
from support.http3 import Client, needs_http3
from support.lifecycle import reload
from support.seccomp import is_system_call, profile_loader
from support.tools import run_tool
from support.upstream import echoes, replies
from support.waiting import eventually
from support.weft import ROOT, SANITIZED, WEFT, run_weft

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer makes system calls of its own")

PROFILE = ROOT / "scripts/deploy/seccomp.json"
BODY = random.Random(1).randbytes(1_000_000)


@pytest.fixture(params=["uring", "epoll"])
def confined(request):
    """Options for a process under the profile."""
    return {"env": {"WEFT_IO": request.param}, "preexec_fn": profile_loader(PROFILE)}


def test_every_system_call_that_the_binary_imports_is_listed():
    """This finds calls on paths that the tests below do not take."""
    listed = {name for rule in json.loads(PROFILE.read_text())["syscalls"]
              for name in rule["names"]}
    imported = set(re.findall(r"(\w+)@GLIBC", run_tool("nm", "-D", "--undefined-only", WEFT)))
    made_by_another_name = {"eventfd", "signalfd"}
    unused_parts_of_openssl = {"mlock", "shmat", "shmdt", "shmget"}
    assert "splice" in imported
    assert set(filter(is_system_call, imported - listed)) <= (
        made_by_another_name | unused_parts_of_openssl)


def test_bodies_are_spliced_encrypted_and_buffered(launch, upstream, authority, confined):
    server = upstream(echoes)
    weft = launch.serve({
        "workers": 2, "listeners": [{}, secured(authority.localhost)],
        "upstreams": {"app": f"localhost:{server.port}",
                      "slow": {"servers": server.address, "buffer": True}},
        "routes": [{"match": {"path": "/buffered"}, "proxy": "slow"}, {"proxy": "app"}],
    }, **confined)
    assert "Seccomp:\t2" in Path(f"/proc/{weft.process.pid}/status").read_text()
    for client in weft.connect(), weft.connect(1, tls=authority.client_context()):
        for path in "/", "/buffered":
            assert client.ask(request(f"PUT {path}", body=BODY)).body == BODY
    weft.await_metric("weft_buffered_bodies_total", 2, direction="request", place="file")


@needs_http3
def test_http3_is_served(launch, authority, confined):
    weft = launch.serve({"listeners": [{**secured(authority.localhost), "http3": True}],
                         "routes": [{"origin": True}]}, **confined)
    with Client(weft.port) as client:
        assert client.ask("/echo", "POST", body=BODY[:50_000]).body == BODY[:50_000]


def test_files_are_sent_listed_and_compressed(launch, tmp_path, confined):
    (tmp_path / "large.bin").write_bytes(BODY)
    (tmp_path / "page.html").write_bytes(b"text " * 1000)
    weft = launch.serve({"routes": [{"files": {"root": tmp_path, "listing": True},
                                     "compress": True}]}, **confined)
    assert weft.ask(request("GET /large.bin")).body == BODY
    assert b"large.bin" in weft.ask().body
    page = weft.ask(request("GET /page.html", "Accept-Encoding: gzip"))
    assert gzip.decompress(page.body) == b"text " * 1000


def test_the_cache_the_log_and_a_reload_work(launch, upstream, tmp_path, confined):
    server, log = upstream(replies(response(body=BODY))), tmp_path / "access.log"
    weft = launch.serve({"access_log": log, "upstreams": {"app": server.address},
                         "routes": [{"proxy": "app", "cache": {"ttl": "1h"}}]}, **confined)
    client = weft.connect()
    assert client.ask().body == client.ask().body == BODY
    assert len(server.requests) == 1
    eventually(lambda: log.read_text().count("\n") == 2, "the access log")
    log.unlink()
    weft.process.send_signal(signal.SIGUSR1)
    eventually(log.exists, "a new access log")
    reload(weft, routes=[{"respond": {"body": "reloaded"}}])
    assert weft.ask().body == b"reloaded"


def test_a_certificate_is_ordered_and_stored(launch, tmp_path, confined):
    with contextlib.closing(Scripted(tmp_path)) as issuer:
        weft = launch.serve({"acme": issuer.config, "listeners": [{"tls": {"acme": ["shop.test"]}}],
                             "routes": [{"origin": True}]}, **confined)
        eventually(lambda: presented(weft.port, "shop.test"), "a certificate")
        eventually((issuer.folder / "certificates/shop.test/certificate.pem").exists, "its file")


def test_load_sends_a_file_and_writes_its_result(launch, upstream, tmp_path, confined):
    server, result = upstream(replies()), tmp_path / "result.json"
    (tmp_path / "body").write_bytes(BODY * 20)
    done = run_weft("load", server.url, "-n1", "-c1", "--body-file", tmp_path / "body",
                    "--json", result, **confined)
    assert done.returncode == 0, done.stderr
    assert json.loads(result.read_text())["ops"]["ok"] == 1
    assert server.requests[0].body == BODY * 20
