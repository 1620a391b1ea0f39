"""Which file a request gets, and with which headers."""

import email
import gzip
import json
import os
import re
import socket
import time

import pytest

from support.browser import driving
from support.file_roots import fill, noise, serve_files_fixture  # noqa: F401
from support.http1 import request, response
from support.seccomp import deny_io_uring
from support.waiting import eventually
from support.weft import run_weft

SIZES = pytest.mark.parametrize("size", [1000, 300_000])
THEN, BEFORE = "Sun, 09 Sep 2001 01:46:40 GMT", "Sun, 09 Sep 2001 01:46:39 GMT"
OPENAT2 = 437


def get(weft, target, *headers):
    return weft.ask(request(f"GET {target}", *headers))


def test_a_file_has_the_type_of_its_extension(serve_files):
    types = {"a.html": "text/html; charset=utf-8", "a.b.MJS": "text/javascript; charset=utf-8",
             "a.wasm": "application/wasm", "a.svg": "image/svg+xml", "a.gz": "application/gzip",
             "a.css/none": "application/octet-stream"}
    weft, _ = serve_files(dict.fromkeys(types, b"x"))
    assert {name: get(weft, f"/{name}").get("Content-Type") for name in types} == types


def test_a_path_is_decoded_once(serve_files):
    weft, _ = serve_files({"a b/é;+.txt": b"one", "%41": b"two", "A": b"A", "%2F": b"three"})
    assert get(weft, "/x/..//a%20b/./%C3%A9;+.txt?q=/..").body == b"one"
    assert (get(weft, "/%2541").body, get(weft, "/%252F").body) == (b"two", b"three")
    for missing in ("/%2F", "/a%20b%2F%C3%A9;+.txt", "/A/", "/A/x", "/" + "x" * 300, "/x" * 5000):
        assert get(weft, missing).proxy_error == "file_not_found"
    assert get(weft, "/A%00.txt").status == get(weft, "/%zz").status == 400


@pytest.mark.parametrize("size", [0, 1000, 300_000])
def test_head_has_the_headers_of_get_and_other_methods_are_refused(serve_files, size):
    client = serve_files({"a": noise(size)})[0].connect()
    head, whole = client.ask(request("HEAD /a", "Range: bytes=0-0")), client.ask(request("GET /a"))
    assert whole.body == noise(size)
    varying = {"Date": "", "X-Request-Id": ""}
    assert dict(head.fields) | varying == dict(whole.fields) | varying
    refused = client.ask(request("POST /a", body="x"))
    assert (refused.status, refused.get("Allow")) == (405, "GET, HEAD")


def test_nothing_hidden_or_outside_the_root_exists(serve_files, tmp_path):
    weft, root = serve_files({".env": b"no", ".git/config": b"no", ".well-known/.key": b"no",
                              ".well-known/a": b"yes", "d/a": b"yes", "..data/a": b"yes"},
                             {"listing": True})
    fill(tmp_path, {"secret": b"no", f"{root.name}-twin/a": b"no"})
    links = {"out": "../secret", "absolute": tmp_path / "secret", "up": "..", "loop": "loop",
             "twin": f"{root}-twin/a", "env": ".env", "d/a.gz": "../../secret",
             "d/index.html": "../../secret",
             "inside": "d/a", "whole": root / "d/a", "mounted": "..data/a", "folder": "d"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    with socket.socket(socket.AF_UNIX) as listening:
        listening.bind(str(root / "socket"))

    for path in ("../secret", "%2e%2e/secret", ".env", "%2eenv", ".git/config", ".git/", ".git",
                 ".well-known/.key", "..data/a", "out", "absolute", "up/secret", "up/", "loop",
                 "twin", "env", "pipe", "socket", "d/a.gz", "d/index.html"):
        assert get(weft, f"/{path}").status == 404, path
    for path in (".well-known/a", "d/a", "inside", "whole", "mounted", "folder/a"):
        assert get(weft, f"/{path}", "Accept-Encoding: gzip").body == b"yes", path
    assert re.findall('href="(.*?)"', get(weft, "/").body.decode()) == [
        ".well-known/", "d/", "folder/", "inside", "mounted", "whole"]


def test_a_folder_gets_its_first_index_file_after_a_slash(serve_files):
    weft, _ = serve_files({"d/a.html": b"a", "d/b.html": b"b", "e/b.html": b"b", "e/a.html/x": b"",
                           "bare/x": b"", "\\b.test/a.html": b""}, {"index": ["a.html", "b.html"]})
    assert (get(weft, "/d/").body, get(weft, "/e/").body) == (b"a", b"b")
    assert get(weft, "/bare/").status == get(weft, "/bare").status == 404
    for target, location in {"/d?x=%20": "/d/?x=%20", "///d": "/d/",
                             "//b.test/../d": "/b.test/../d/", "/\\b.test": "/%5Cb.test/"}.items():
        answer = get(weft, target)
        assert (answer.status, answer.get("Location")) == (301, location)


def test_the_slash_is_added_to_the_url_that_the_client_used(launch, tmp_path):
    root = fill(tmp_path / "root", {"index.html": b"top", "d/index.html": b"d"})
    weft = launch.serve({"routes": [
        {"match": {"prefix": "/static"}, "strip_prefix": True, "files": root},
        {"match": {"path": "/about"}, "replace_prefix": "/d", "files": root}]})
    assert get(weft, "/static").get("Location") == "/static/"
    assert get(weft, "/static/d").get("Location") == "/static/d/"
    assert get(weft, "/static/d/").body == get(weft, "/about").body == b"d"


def test_a_listing_keeps_names_as_text(serve_files):
    names = ['<img src=x onerror="a">', "javascript:a", "a?b#c%d", "é &amp;'"]
    weft, _ = serve_files({f"<b>/{name}": name.encode() for name in names}, {"listing": True})
    page = get(weft, "/<b>/").body.decode()
    assert "<img" not in page and "<b>" not in page
    parent, *links = re.findall('href="(.*?)"', page)
    assert parent == "../" and not any(":" in link for link in links)
    assert [get(weft, f"/<b>/{link}").body.decode() for link in links] == sorted(names)


def test_a_listing_has_a_limit(serve_files):
    weft, _ = serve_files({str(number): b"" for number in range(20_001)}, {"listing": True})
    page = get(weft, "/").body
    assert page.count(b"href") == 20_000 and b"Only 20000" in page


@SIZES
def test_conditions_are_weighed_in_the_order_of_the_rfc(serve_files, size):
    weft, root = serve_files({"a": noise(size)})
    os.utime(root / "a", (0, 1_000_000_000.5))
    whole = get(weft, "/a")
    tag = whole.get("ETag")
    assert whole.get("Last-Modified") == THEN
    for status, *headers in [
            (304, f"If-None-Match: {tag}"), (304, f'If-None-Match: "a,b", W/{tag}'),
            (304, 'If-None-Match: "a"', f"If-None-Match: {tag}"), (304, "If-None-Match: *"),
            (200, 'If-None-Match: "a"', f"If-Modified-Since: {THEN}"),
            (304, f"If-Modified-Since: {THEN}"), (200, f"If-Modified-Since: {BEFORE}"),
            (200, "If-Modified-Since: soon"),
            (200, f"If-Match: {tag}"), (200, "If-Match: *"), (412, f"If-Match: W/{tag}"),
            (412, 'If-Match: "a"', f"If-None-Match: {tag}"),
            (200, f"If-Unmodified-Since: {THEN}"), (412, f"If-Unmodified-Since: {BEFORE}"),
            (200, f"If-Match: {tag}", f"If-Unmodified-Since: {BEFORE}"),
            (304, f"If-None-Match: {tag}", "Range: bytes=999999-"),
            *((status, "Range: bytes=0-0", f"If-Range: {value}") for status, value in [
                (206, tag), (206, THEN), (200, f"W/{tag}"), (200, '"a"'), (200, BEFORE)])]:
        answer = get(weft, "/a", *headers)
        assert (answer.status, answer.get("ETag")) == (status, tag), headers


@SIZES
def test_ranges(serve_files, size):
    body = noise(size)
    client = serve_files({"a.txt": body})[0].connect()

    def ask(ranges):
        return client.ask(request("GET /a.txt", f"Range: {ranges}"))

    for ranges, first, last in [("0-0", 0, 0), ("7-", 7, size - 1), ("-10", size - 10, size - 1),
                                (f"-{size + 1}", 0, size - 1), (f"5-{10 ** 30}", 5, size - 1),
                                (f"{size}-, 1-2", 1, 2)]:
        part = ask(f"bytes={ranges}")
        assert (part.status, part.get("Content-Range")) == (206, f"bytes {first}-{last}/{size}")
        assert part.body == body[first:last + 1]
    for ranges in (f"{size}-", "-0", f"{10 ** 30}-"):
        refused = ask(f"bytes={ranges}")
        assert (refused.status, refused.get("Content-Range")) == (416, f"bytes */{size}")
    for ignored in ("bytes=2-1", "bytes=", "bytes=-", "bytes=1", "lines=1-2", "bytes=0-,0-",
                    "bytes=" + ",".join(["1-1"] * 17)):
        whole = ask(ignored)
        assert (whole.status, whole.body) == (200, body)

    several = ask("bytes=500-,0-9")
    heading = f"Content-Type: {several.get('Content-Type')}\r\n\r\n".encode()
    parts = email.message_from_bytes(heading + several.body).get_payload()
    assert [(part.get_content_type(), part["Content-Range"]) for part in parts] == [
        ("text/plain", f"bytes 500-{size - 1}/{size}"), ("text/plain", f"bytes 0-9/{size}")]
    assert body[500:] + b"\r\n--" in several.body and body[:10] + b"\r\n--" in several.body


def test_a_compressed_copy_goes_to_a_client_that_accepts_it(serve_files):
    files = {"a.js": b"plain", "a.js.br": b"br", "a.js.zst": b"zstd", "a.js.gz": b"gzip",
             "old.js": b"new", "old.js.gz": b"old", "only.js.gz": b"gzip"}
    weft, root = serve_files(files)
    for name in files:
        os.utime(root / name, (0, 1000 if name == "old.js.gz" else 2000))
    tags = set()
    for accepted, coding in {"gzip, zstd, br": "br", "gzip, br;q=0.5": "gzip", "zstd": "zstd",
                             "*": "br", "gzip;q=0": None, "": None,
                             "identity, gzip;q=0.5": None}.items():
        answer = get(weft, "/a.js", f"Accept-Encoding: {accepted}")
        assert (answer.get("Content-Encoding"), answer.body.decode()) == (coding, coding or "plain")
        assert answer.get("Vary") == "Accept-Encoding" and "script" in answer.get("Content-Type")
        again = get(weft, "/a.js", f"Accept-Encoding: {accepted}",
                    f"If-None-Match: {answer.get('ETag')}")
        assert (again.status, again.get("Vary")) == (304, "Accept-Encoding")
        tags.add(answer.get("ETag"))
    assert len(tags) == 4
    assert get(weft, "/a.js", "Accept-Encoding: gzip", "Range: bytes=0-1").body == b"pl"
    assert get(weft, "/old.js", "Accept-Encoding: gzip").body == b"new"
    assert get(weft, "/only.js", "Accept-Encoding: gzip").status == 404
    plain, _ = serve_files(files, {"precompressed": False})
    assert get(plain, "/a.js", "Accept-Encoding: gzip").body == b"plain"


@SIZES
def test_a_file_that_is_compressed_on_its_way_can_be_revalidated(serve_files, size):
    body = noise(size).hex().encode()
    weft, _ = serve_files({"a.txt": body}, route={"compress": True})
    packed = get(weft, "/a.txt", "Accept-Encoding: gzip")
    assert gzip.decompress(packed.body) == body
    assert packed.get("ETag") != get(weft, "/a.txt").get("ETag")
    assert get(weft, "/a.txt", "Accept-Encoding: gzip",
               f"If-None-Match: {packed.get('ETag')}").status == 304


def test_what_is_not_a_file_goes_to_the_upstream(proxied, tmp_path):
    root = fill(tmp_path / "root", {"a": b"file", "d/a": b"", ".env": b""})
    weft, application = proxied(route={"files": root})
    assert get(weft, "/a").body == b"file"
    assert get(weft, "/a", "Connection: Upgrade", "Upgrade: h2c").body == b"file"
    for start, *headers in [("GET /",), ("GET /d",), ("GET /none",), ("GET /.env",), ("PUT /a",),
                            ("GET /a", "Connection: Upgrade", "Upgrade: websocket")]:
        client = weft.connect()
        client.send(request(start, *headers))
        far = application.accept()
        assert far.read().line.startswith(f"{start} ")
        far.send(response(200, "Connection: close"))
        assert client.read().body == b"ok"


def test_changes_show_within_a_second(launch, tmp_path):
    old = fill(tmp_path / "old", {"small": b"1", "large": noise(99_999), "gone": b""})
    new = fill(tmp_path / "new", {"small": b"2", "large": noise(100_000), "added": b""})
    for root in (old, new):
        os.utime(root / "small", (0, 1000))
    (current := tmp_path / "current").symlink_to(old)
    weft = launch.serve({"routes": [{"files": current}]})
    first = get(weft, "/small")
    assert (get(weft, "/gone").status, get(weft, "/added").status) == (200, 404)
    assert get(weft, "/large").body == noise(99_999)

    (tmp_path / "next").symlink_to(new)
    (tmp_path / "next").replace(current)
    time.sleep(1)
    assert get(weft, "/small", f"If-None-Match: {first.get('ETag')}").body == b"2"
    assert (get(weft, "/gone").status, get(weft, "/added").status) == (404, 200)
    assert get(weft, "/large").body == noise(100_000)


def test_a_missing_root_is_a_warning_and_serves_once_it_is_there(launch, tmp_path):
    weft = launch.serve({"routes": [{"files": tmp_path / "later"}]})
    eventually(lambda: f"no files can be served from {tmp_path}/later" in weft.log)
    assert get(weft, "/a").status == 404
    fill(tmp_path / "later", {"a": b"a"})
    eventually(lambda: get(weft, "/a").body == b"a")


def check(folder, files, **options):
    (file := folder / "weft.yaml").write_text(
        json.dumps({"listeners": 8080, "routes": [{"files": files}]}))
    return run_weft("check", file, **options)


@pytest.mark.parametrize("keys, words", [
    ({"root": ".", "index": "../a"}, "is not the name of a file"),
    ({"root": ".", "fallback": "/../a"}, "is not the path of a file"),
    ({"root": ".", "fallback": "/app/"}, "is not the path of a file"),
    ({"listing": True}, "root")])
def test_bad_settings_are_refused(tmp_path, keys, words):
    result = check(tmp_path, keys)
    assert result.returncode == 2 and words in result.stderr


def test_a_system_that_denies_openat2_is_named(tmp_path):
    result = check(tmp_path, ".", preexec_fn=lambda: deny_io_uring(OPENAT2))
    assert result.returncode == 2 and "without the system call openat2" in result.stderr


def test_the_fallback_stands_in_for_what_is_missing(serve_files):
    weft, root = serve_files({"index.html": b"app", "d/a": b"a"}, {"fallback": "/index.html"})
    for path in ("/orders/7", "/d", "/d/", "/d/a/b"):
        answer = get(weft, path)
        assert (answer.status, answer.body) == (200, b"app")
        assert answer.get("Cache-Control") == "no-cache"
    assert get(weft, "/d/a").body == b"a"
    (root / "index.html").unlink()
    eventually(lambda: get(weft, "/orders/7").status == 404)


APP = b"""import {title} from "./title.mjs";
const show = () => document.querySelector("h1").textContent = `${title} at ${location.pathname}`;
window.go = path => { history.pushState(null, "", path); show(); };
show();"""


def test_chromium_runs_a_single_page_app_from_a_deep_link(serve_files, tmp_path):
    weft, _ = serve_files({
        "index.html": b'<!doctype html><link rel=stylesheet href=/assets/app.css><h1></h1>'
                      b'<script type=module src=/assets/app.js></script>',
        "assets/app.css": b"h1 { color: rgb(1, 2, 3) }", "assets/app.js": APP,
        "assets/title.mjs": b'export const title = "plain";',
        "assets/title.mjs.gz": gzip.compress(b'export const title = "shop";')},
        {"fallback": "/index.html"})
    with driving(tmp_path / "profile") as tab:
        tab.open(f"{weft.url}/orders/7")
        tab.await_text("h1", "shop at /orders/7")
        assert tab.each("h1", "getComputedStyle(node).color") == ["rgb(1, 2, 3)"]
        tab.run("go('/cart')")
        tab.open(f"{weft.url}/cart")
        tab.await_text("h1", "shop at /cart")
        tab.open(f"{weft.url}/orders/7")
        tab.await_text("h1", "shop at /orders/7")
        eventually(lambda: weft.metrics().total("weft_requests_total", code=304) > 0)
        assert not tab.problems
