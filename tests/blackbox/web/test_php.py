"""`php` routes, before a real php-fpm."""

import base64
import concurrent.futures
import gzip
import json

import pytest

from support import http2
from support.http1 import head, request
from support.lifecycle import reload
from support.php import php_fpm
from support.tools import run_tool
from support.waiting import eventually
from support.weft import run_weft

SCRIPT = ('<?php /* SOURCE */ header("Content-Type: application/json");'
          ' echo json_encode($_SERVER + ["body" => md5(file_get_contents("php://input"))]);')


def fill(root, *names, text=SCRIPT):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture
def root(tmp_path):
    fill(tmp_path / "www", "index.php", "a.php", "blog/index.php", "blog/b c.php")
    fill(tmp_path / "www", "a.css", "docs/index.html", text="static")
    return tmp_path / "www"


@pytest.fixture
def fpm(tmp_path):
    with php_fpm(tmp_path) as address:
        yield address


@pytest.fixture
def site(launch, fpm, root):
    def start(route=None, upstream=None, config=None, **php):
        return launch.serve({
            "upstreams": {"fpm": {"servers": fpm, "protocol": "fastcgi", **(upstream or {})}},
            "routes": [{"php": {"upstream": "fpm", "root": root, **php}, **(route or {})}],
            **(config or {})})
    return start


def get(weft, target, *fields, **options):
    return weft.connect().ask(request(f"GET {target}", *fields, **options))


def seen(weft, target, *fields, **options):
    """The script's $_SERVER."""
    response = get(weft, target, *fields, **options)
    assert response.status == 200, target
    return json.loads(response.body)


def test_files_scripts_folders_and_the_front_controller(site, root):
    fill(root, "lib.php/in.php")
    weft = site()
    assert get(weft, "/a.css").body == get(weft, "/docs/").body == b"static"
    for target, name, info in [
            ("/a.php?x", "/a.php", None), ("/a.php/b%20c/d.php", "/a.php", "/b c/d.php"),
            ("/a.php/b%2Fc", "/a.php", "/b/c"), ("/x/..//%61.php", "/a.php", None),
            ("/blog/b%20c.php", "/blog/b c.php", None),
            ("/lib.php/in.php", "/lib.php/in.php", None),
            ("/", "/index.php", None), ("/blog/", "/blog/index.php", None),
            ("/posts/1?x", "/index.php", None), ("/a%2Fb", "/index.php", None),
            ("/" + "long/" * 2000, "/index.php", None)]:
        server = seen(weft, target)
        assert (server["SCRIPT_NAME"], server.get("PATH_INFO")) == (name, info)
        assert (server["SCRIPT_FILENAME"], server["REQUEST_URI"]) == (f"{root}{name}", target)
    assert get(weft, "/blog?x").get("Location") == "/blog/?x"
    assert get(weft, "/missing.php").status == 404
    for kind, count in {"file": 2, "script": 8, "front_controller": 3}.items():
        assert weft.metrics().total("weft_php_requests_total", kind=kind) == count


def test_the_front_controller_may_be_another_or_none(site):
    assert seen(site(front_controller="a.php"), "/x")["SCRIPT_NAME"] == "/a.php"
    assert get(site(front_controller="off"), "/x").status == 404


def test_no_source_is_ever_sent(site, root):
    names = ["b.PHP", "b.phtml", "b.phar", "b.inc", "b.php5", "a.php~", "a.php.bak", "a.php.",
             "a.php_old", "a.bak", "#a.php#", ".a.php.swp", "b.inc.txt", "b.module",
             "b.install", "b.theme~"]
    fill(root, *names)
    fill(root, "b.module.css", text="static")
    (root / "a.php.gz").write_bytes(gzip.compress(SCRIPT.encode(), compresslevel=0))
    (root / "link.txt").symlink_to("a.php")
    weft = site(index=["b.phtml", "index.php"])
    for name in [*names, "a.php.gz", "link.txt", "a.php", "a.php/", "a.php/.", "a.ph%70", "A.PHP",
                 "a%2Ephp", "a.php%20", "a.php%00", "a.php;x", "a.php%2F", "b.inc/", "b.inc/.", ""]:
        response = get(weft, "/" + name.replace("#", "%23"), "Accept-Encoding: gzip")
        assert b"SOURCE" not in response.body, name
    assert get(weft, "/b.module.css").body == b"static"


def test_no_upload_is_run(site, root):
    fill(root, "a.jpg", "uploads/a.jpg", "uploads/a.php", "x/Uploads/y/a.php", "uploads/index.php")
    weft = site()
    for target in ["/a.jpg/x.php", "/uploads/a.jpg/x.php", "/a.jpg/.php/x.php", "/a.jpg%2Fx.php",
                   "/uploads/a.php", "/uploads/a.php/x", "/x/Uploads/y/a.php", "/%75ploads//a.php"]:
        assert get(weft, target).status == 404, target
    assert seen(weft, "/uploads/")["SCRIPT_NAME"] == "/index.php"
    assert get(weft, "/uploads/a.jpg").body == SCRIPT.encode()


def test_scripts_uploads_and_hide(site, root):
    fill(root, "blog/files/a.php", "blogger/a.php", "blog/data/a.txt", "blog/data/a.php", "x/a.sql")
    weft = site(scripts=["/index.php", "/blog/"], uploads="/*/files", hide=["/blog/data", "*.sql"])
    for target in ["/index.php", "/blog/b%20c.php", "/a.css"]:
        assert get(weft, target).status == 200, target
    for target in ["/a.php", "/blogger/a.php", "/blog/files/a.php", "/blog/data/a.txt", "/x/a.sql",
                   "/blog/data/a.php", "/blog/data", "/blog//./%64ata/a.txt"]:
        assert get(weft, target).status == 404, target


@pytest.mark.parametrize("route, target, name, file, query", [
    ({"strip_prefix": True}, "/blog/a.php/x?q", "/blog/a.php", "a.php", "q"),
    ({"strip_prefix": True}, "/blog/posts/1", "/blog/index.php", "index.php", ""),
    ({"sub_path": True}, "/blog/", "/blog/index.php", "index.php", ""),
    ({}, "/blog/posts/1", "/blog/index.php", "blog/index.php", ""),
    ({"match": {"prefix": "/v"}, "replace_prefix": "/blog"}, "/v/1", "/v/index.php",
     "blog/index.php", ""),
    ({"rewrite": "/a.php?id=1"}, "/blog/one?q", "/a.php", "a.php", "id=1")])
def test_a_script_sees_the_clients_url(site, root, route, target, name, file, query):
    server = seen(site({"match": {"prefix": "/blog"}, **route}), target)
    assert (server["REQUEST_URI"], server["SCRIPT_NAME"]) == (target, name)
    assert (server["SCRIPT_FILENAME"], server["QUERY_STRING"]) == (str(root / file), query)


def test_a_script_knows_its_client(site, tmp_path):
    forwarded = ("X-Forwarded-For: 192.0.2.7", "X-Forwarded-Proto: https", "Proxy: evil")
    server = seen(site(), "/", *forwarded, host="[::1]:81")
    assert (server["REMOTE_ADDR"], server["SERVER_PORT"]) == ("127.0.0.1", "81")
    assert not {"HTTPS", "HTTP_PROXY", "REMOTE_USER"} & server.keys()

    run_tool("htpasswd", "-bcB", tmp_path / "users", "ann", "secret")
    weft = site({"auth": {"basic": tmp_path / "users"}}, config={"trusted_proxies": "127.0.0.1"})
    credentials = base64.b64encode(b"ann:secret").decode()
    server = seen(weft, "/", *forwarded, f"Authorization: Basic {credentials}")
    assert server.items() >= {"REMOTE_ADDR": "192.0.2.7", "HTTPS": "on", "SERVER_PORT": "443",
                              "SERVER_NAME": "weft.test", "REMOTE_USER": "ann"}.items()
    assert "HTTP_PROXY" not in server


def test_without_a_host_the_script_gets_the_listeners_address(site):
    weft = site()
    server = json.loads(weft.ask(head("GET /a.php HTTP/1.0")).body)
    assert server.items() >= {"HTTP_HOST": f"127.0.0.1:{weft.port}", "SERVER_NAME": "127.0.0.1",
                              "SERVER_PORT": str(weft.port)}.items()


@pytest.mark.parametrize("match", [{"path": "/a.php"}, {"regex": r"\.php$"}])
@pytest.mark.parametrize("guard", ["allow", "respond"])
def test_path_info_does_not_get_past_the_guard_of_a_script(launch, fpm, root, match, guard):
    php = {"php": {"upstream": "fpm", "root": root}}
    keys = {"allow": {"allow": "192.0.2.7", **php}, "respond": {"respond": 403}}[guard]
    weft = launch.serve({
        "trusted_proxies": "127.0.0.1",
        "upstreams": {"fpm": {"servers": fpm, "protocol": "fastcgi"}},
        "routes": [{"match": {"path": "/index.php"}, **php}, {"match": match, **keys}, php]})
    for target in ["/a.php", "/a.php/", "/a.php/x?y", "//a%2Ephp/x;y", "/a.php/index.php/x"]:
        assert get(weft, target).status == 403, target
    assert seen(weft, "/index.php/x")["PATH_INFO"] == "/x"
    assert get(weft, "/index.php" * 10 + "/").status == 400
    if guard == "allow":
        assert seen(weft, "/a.php/x", "X-Forwarded-For: 192.0.2.7")["PATH_INFO"] == "/x"


def test_params_and_a_remote_root(site, tmp_path):
    fill(tmp_path / "remote", "a.php")
    weft = site(remote_root=f"{tmp_path}/remote/",
                params={"SERVER_NAME": "other", "ID": "${query.id}", "EMPTY": ""})
    server = seen(weft, "/a.php?id=a%0Ab")
    assert server.items() >= {"SCRIPT_FILENAME": f"{tmp_path}/remote/a.php", "EMPTY": "",
                              "SERVER_NAME": "other", "ID": "a%0Ab"}.items()


def test_a_swapped_link_changes_the_scripts_name(site, root, tmp_path):
    fill(tmp_path / "next", "a.php")
    (tmp_path / "current").symlink_to(root)
    weft = site(root=tmp_path / "current")
    assert seen(weft, "/a.php")["SCRIPT_FILENAME"] == f"{root}/a.php"
    (tmp_path / "new").symlink_to("next")
    (tmp_path / "new").replace(tmp_path / "current")
    eventually(lambda: seen(weft, "/a.php")["DOCUMENT_ROOT"] == f"{tmp_path}/next")


def test_head_http2_an_upgrade_and_large_heads(site):
    weft = site()
    client = weft.connect()
    assert client.ask(request("HEAD /a.php")).status == 200
    upgrade = request("GET /a.php", "Connection: Upgrade", "Upgrade: websocket")
    assert client.ask(upgrade).status == 200
    assert seen(weft, "/?" + "q" * 30000, "X-A: " + "a" * 30000)["HTTP_X_A"] == "a" * 30000
    peer = http2.client(weft.connect())
    peer.send(http2.headers(1, http2.request_fields("/a.php", "PUT"), end=False))
    peer.send(http2.data(1, b"abc"))
    assert json.loads(peer.finish(1).body)["CONTENT_LENGTH"] == "3"


def test_flushed_output_arrives_and_errors_are_logged(site, root):
    fill(root, "slow.php", text='<?php error_log("oops"); echo "a"; flush();'
         ' while (!file_exists("go")) usleep(5000); echo "b";')
    weft = site()
    client = weft.connect()
    client.send(request("GET /slow.php"))
    pieces = client.pieces(client.read_head())
    assert next(pieces) == b"a"
    (root / "go").touch()
    assert list(pieces) == [b"b"]
    eventually(lambda: "FastCGI stderr for /slow.php: PHP message: oops" in weft.log)


def test_slow_clients_hold_no_process(site):
    weft = site()
    slow = [weft.connect() for _ in range(4)]
    for client in slow:
        client.send(request("POST /a.php", body="abcd")[:-1])
    assert get(weft, "/a.php").status == 200
    assert [client.ask(b"d").status for client in slow] == [200] * 4


@pytest.mark.threads
def test_a_small_pool_serves_a_crowd_through_checks_and_reloads(site):
    weft = site(upstream={"health": {"path": "/ping", "interval": "100ms"}})
    with concurrent.futures.ThreadPoolExecutor(12) as crowd:
        answers = crowd.map(lambda _: weft.ask(request("GET /a.php")).status, range(200))
        reload(weft, server_timing=True)
        assert set(answers) == {200}
    eventually(lambda: weft.metrics().total("weft_upstream_health_checks_total", result="ok"))


def test_kept_connections_starve_no_request(site):
    weft = site(upstream={"pool": {"max_idle": 100, "idle_timeout": "1h"}})
    with concurrent.futures.ThreadPoolExecutor(12) as crowd:
        # The last request of a burst has no later one to free a process for it.
        for size in [3, 4, 5, 12] * 25:
            answers = crowd.map(weft.ask, [request("POST /a.php", body="a")] * size)
            assert {answer.status for answer in answers} == {200}


def test_a_unix_socket_beside_a_server_that_is_down(launch, root, tmp_path):
    with php_fpm(tmp_path, tmp_path / "s") as address:
        weft = launch.serve({
            "upstreams": {"fpm": {"servers": [f"unix:{tmp_path}/no", address],
                                  "protocol": "fastcgi"}},
            "routes": [{"php": {"upstream": "fpm", "root": root}}]})
        assert [get(weft, "/").status for _ in range(6)] == [200] * 6


@pytest.mark.parametrize("php, complaint", [
    ("upstream: web, root: .", "php needs an upstream with protocol: fastcgi"),
    ("upstream: fpm", "root"),
    ("upstream: fpm, root: ., front_controller: /../a.php", "neither off nor a script"),
    ("upstream: fpm, root: ., hide: /a/../b", "neither a path in the root nor a name"),
    ("upstream: fpm, root: ., remote_root: www", "does not start with a slash")])
def test_mistakes_are_refused(tmp_path, php, complaint):
    (tmp_path / "weft.yaml").write_text(
        "listeners: 8080\nupstreams: {web: 3000, fpm: {servers: 9000, protocol: fastcgi}}\n"
        f"routes: [{{php: {{{php}}}}}]")
    result = run_weft("check", tmp_path / "weft.yaml")
    assert result.returncode != 0 and complaint in result.stderr
