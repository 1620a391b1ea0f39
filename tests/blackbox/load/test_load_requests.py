"""Headers from -H, paths that are URLs, and the memory that a plan takes."""

import json
import os
import re

import pytest

from support.http1 import response
from support.upstream import replies
from support.weft import peak_memory_of, run_weft


@pytest.fixture
def write(tmp_path):
    def write_workload(target, ops, **keys):
        (file := tmp_path / "w.yaml").write_text(json.dumps({"target": target, "ops": ops} | keys))
        return file
    return write_workload


@pytest.mark.parametrize("header, says", [
    ("X-A: {{cycle}}", "X-A: 0\n"),
    ("X-A: {{nothing}} {{", "X-A: {{nothing}} {{\n"),
    ("X-A: {{nothing}}", "-H: warning: X-A is sent as it is written"),
    ("X-A:", "X-A: \n"),
    ("Host: other.test", "Host: other.test\n"),
    ("Host: a b", "-H: Host is not a host"),
    ("Connection: close", "Connection: close\n"),
    ("Connection: upgrade", "can be close or keep-alive"),
    ("TE: trailers", "TE: trailers\n"),
    ("Trailer: X-A", "Trailer: X-A\n"),
    ("Transfer-Encoding: chunked", "Transfer-Encoding: chunked\n"),
    ("Content-Length: 2", "Content-Length: 2\n"),
    ("Content-Length: 3", "-H: Content-Length is not the size of the body"),
    ("Upgrade: h2c", "which weft manages"),
])
def test_a_header_flag_means_the_same_with_a_url_and_a_file(write, header, says):
    def shown(*words):
        done = run_weft("load", *words, "-H", header, "--dry-run", 1)
        return done.returncode, done.stdout + done.stderr
    url = "http://127.0.0.1:1/a?"
    with_url = shown(url, "--body", "hi")
    assert with_url == shown("-f", write(url, {"request": {"body": "hi"}})) and says in with_url[1]


def test_a_body_that_varies_can_be_chunked_but_has_no_one_length(upstream, write):
    server = upstream(replies())
    file = write(server.url, {"a": {"body": "n={{cycle}}"}})
    run_weft("load", "-f", file, "-n2", "-c1", "-H", "Transfer-Encoding: chunked")
    assert [(request.get("Transfer-Encoding"), request.body) for request in server.requests] == [
        ("chunked", b"n=0"), ("chunked", b"n=1")]
    assert run_weft("load", "-f", file, "-H", "Content-Length: 0").returncode == 2


def test_only_the_headers_of_a_url_are_templates(upstream):
    server = upstream(replies())
    run_weft("load", server.url + "/{{cycle}}", "--body", "{{cycle}}", "-H", "X: {{cycle}}", "-n2",
             "-c1")
    request = server.requests[1]
    assert (request.target, request.body, request.get("X")) == ("/{{cycle}}", b"{{cycle}}", "1")


@pytest.mark.parametrize("path, url, sent", [
    ("{{url}}", "http://site.test/a%20b?c=d#e", "/a%20b?c=d"),
    ("{{url | raw}}", "HTTP://Site.Test:80?c", "/?c"),
    ("{{url}}/{{cycle}}", "http://site.test/a", "/a/0"),
    ("{{url}}", "http://alias.test/a", "/a"),
    ("http://site.test/a", "", "/a"),
    ("http://{{url}}/a", "site.test:80", "/a"),
    ("/{{url}}", "http://other.test/", "/base/http%3A%2F%2Fother.test%2F?k=1"),
])
def test_a_path_may_be_a_url_on_the_target(write, path, url, sent):
    file = write("http://site.test/base?k=1", {"a": path}, params={"url": url},
                 headers={"Host": "alias.test"})
    done = run_weft("load", "-f", file, "--dry-run", 1)
    assert re.findall(r"^GET (\S+)", done.stdout, re.M) == [sent] and not done.stderr


@pytest.mark.parametrize("url", ["http://other.test/", "https://site.test/", "http://site.test:81/",
                                 "http://site.test@other.test/", "http://site.test.other.test"])
def test_a_path_that_is_a_url_elsewhere_is_told_of(write, url):
    assert run_weft("check", write("http://site.test", {"a": url})).returncode == 2
    done = run_weft("load", "-f", write("http://site.test", {"a": "{{url}}"}, params={"url": url}),
                    "--dry-run", 1)
    assert done.returncode == 0 and "warning: this path is a URL that is not on" in done.stderr
    assert "It would fail" in done.stdout


def test_a_captured_url_is_followed_only_on_the_target(upstream, write):
    other = upstream(replies())
    server = upstream(lambda connection, request: connection.send(response(
        201, f"Location: {(server if request.target == '/0' else other).url}/next?a=b")))
    make = {"path": "/{{stanza}}", "capture": {"at": {"header": "Location"}}}
    file = write(server.url, {"make": make, "get": "{{at}}"})
    done = run_weft("load", "-f", file, "-n4", "-c1", "--json", "-")
    assert [request.target for request in server.requests] == ["/0", "/next?a=b", "/1"]
    assert json.loads(done.stdout)["errors"] == {"template": 1} and not other.connections
    assert f"the path is a URL on {other.url}, which is not the target" in done.stdout


unsanitized = pytest.mark.skipif(bool(os.environ.get("WEFT_SANITIZE")),
                                 reason="a sanitizer takes memory of its own")


@unsanitized
def test_a_json_array_takes_little_more_memory_than_its_file(write, tmp_path):
    rows = [{"id": n, "name": f"user{n}", "tags": [1, 2]} for n in range(500000)]
    size = (tmp_path / "rows").write_text(json.dumps(rows))
    bare = peak_memory_of("check", write("http://127.0.0.1:1", {"a": "/"}))
    peak = peak_memory_of("check", write("http://127.0.0.1:1", {"a": "/"}, data={"t": "rows"}))
    assert peak < bare + 2.5 * size


@unsanitized
def test_a_plan_does_not_grow_as_ops_times_phases(write):
    ops = {f"op{n}": {"path": f"/{{{{c{max(n - 1, 1)}}}}}" if n > 1 else "/",
                      "capture": {f"c{n}": {"header": "X"}}} for n in range(4096)}
    few, many = (peak_memory_of("check", write("http://127.0.0.1:1", ops,
                                               phases=[{"cycles": 1}] * count))
                 for count in (1, 4096))
    assert many < few + (16 << 20)
