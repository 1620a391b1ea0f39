"""`auth.basic`."""

import base64
import json
import select

import pytest

from support.access import basic, password_line, replace
from support.http1 import request
from support.lifecycle import reload
from support.waiting import PATIENCE, eventually
from support.weft import run_weft


@pytest.fixture
def users(tmp_path):
    return replace(tmp_path / "users", password_line("ada", "secret"))


def serve(launch, auth, **keys):
    return launch.serve({"trusted_proxies": ["127.0.0.1"], "routes": [
        {"match": {"path": "/open"}, "auth": "off", "respond": 200},
        {"name": "all", "auth": {"basic": auth}, "respond": {"body": "${auth.user}"}, **keys}]})


def status_of(weft, *fields):
    return weft.ask(request("GET /", *fields)).status


def check(tmp_path, auth):
    (tmp_path / "weft.yaml").write_text(json.dumps(
        {"listeners": 8080, "routes": [{"auth": auth, "respond": 200}] * 2}))
    return run_weft("check", tmp_path / "weft.yaml")


@pytest.mark.threads
@pytest.mark.parametrize("flags", ["-B", "-m", "-s", "-2", "-5", "-5 -r 1000", "-d"])
def test_every_hash_that_htpasswd_writes(launch, users, flags):
    passwords = {"ada": "pä:s s", "bob": "", "émile": "0123456789" * 6}
    replace(users, "".join(password_line(*pair, flags) for pair in passwords.items()))
    weft = serve(launch, users)
    for user, password in [*passwords.items()] * 2:
        assert status_of(weft, basic(user, "x" + password)) == 401
        assert weft.ask(request("GET /", basic(user, password))).body.decode() == user
        assert status_of(weft, basic("nobody", password)) == 401
    weft.await_metric("weft_auth_checks_total", 6, route="all", method="basic", result="allowed")
    weft.await_metric("weft_auth_checks_total", 12, route="all", method="basic", result="denied")


def test_the_challenge_names_the_realm(launch, users):
    answer = serve(launch, {"file": users, "realm": 'The "lab"'}).ask()
    assert (answer.status, answer.proxy_error) == (401, "unauthorized")
    assert answer.values("WWW-Authenticate") == ['Basic realm="The \\"lab\\"", charset="UTF-8"']


def test_malformed_credentials_get_401(launch, users):
    weft = serve(launch, users)
    good = basic("ada", "secret")
    assert status_of(weft, good.replace("Basic ", "bASIC  ")) == 200
    for fields in [["Authorization: Basic"], ["Authorization: Basic !"], ["Authorization:"],
                   [f"Authorization: Basic {base64.b64encode(b'ada').decode()}"],
                   [basic("ada", "secret\0x")], [basic("ada\0x", "secret")], [basic("ada", "")],
                   [basic("ada", "x" * 600)], [basic("ada", "x" * 9000)], [basic("Ada", "secret")],
                   [good.replace("Basic", "Bearer")], [good, basic("root", "x")]]:
        assert status_of(weft, *fields) == 401, fields


@pytest.mark.parametrize("end, encoding", [
    ("\r\n", "utf-8-sig"), ("\r", "utf-8"), ("\n", "utf-16")])
def test_a_file_as_editors_save_it(launch, users, end, encoding):
    ada, bob, eve = (password_line(name, "pw").strip() for name in ("ada", "bob", "eve"))
    lines = [f"{ada} ", "", "# the staff", "#" + eve, eve.replace(":", ":!"), f"  {bob}:Bob B."]
    users.write_bytes(end.join(lines).encode(encoding))
    weft = serve(launch, users)
    assert [status_of(weft, basic(name, "pw")) for name in ("ada", "bob", "eve", "#eve")] == [
        200, 200, 401, 401]


@pytest.mark.parametrize("line, words", [
    ("bob:hunter2", 'the password of "bob" is plain text'),
    ("bob:{PLAIN}hunter2", 'the password of "bob" is plain text'),
    ("bob:", 'the password of "bob" is empty'),
    ("bob:$2y$05$hunter2", "cut short"),
    ("bob:$argon2id$hunter2", "a kind of hash that weft does not know"),
    ("hunter2", "not NAME:HASH"),
])
def test_a_bad_line_is_named_once_and_not_shown(tmp_path, users, line, words):
    replace(users, users.read_text() + line)
    result = check(tmp_path, {"basic": "users"})
    assert result.returncode == 2 and result.stderr.count(f"{users}:2:") == 1
    assert words in result.stderr and "hunter2" not in result.stderr


@pytest.mark.parametrize("auth, words", [
    ({"basic": "missing"}, "cannot read"), ({}, "auth needs"), (True, "neither off nor a map")])
def test_a_route_is_not_left_open_by_mistake(tmp_path, auth, words):
    result = check(tmp_path, auth)
    assert result.returncode == 2 and words in result.stderr


@pytest.mark.threads
def test_a_changed_file_is_taken_up_and_a_bad_one_is_not(launch, users):
    weft = serve(launch, users)
    assert status_of(weft, basic("ada", "secret")) == 200
    replace(users, password_line("ada", "new"))
    eventually(lambda: status_of(weft, basic("ada", "secret")) == 401)
    replace(users, "ada:plain\n")
    eventually(lambda: "is plain text" in weft.log)
    reload(weft, 422)
    assert [status_of(weft, basic("ada", word)) for word in ("new", "plain")] == [200, 401]
    replace(users, "")
    eventually(lambda: status_of(weft, basic("ada", "new")) == 401)


def test_wrong_passwords_hold_up_nobody_else(launch, users):
    replace(users, users.read_text() + password_line("bob", "pw") +
            password_line("slow", "pw", "-B -C 11"))
    weft = serve(launch, users)
    assert status_of(weft, basic("ada", "secret")) == 200
    for number in range(200):
        weft.connect().send(request("GET /", basic("slow", f"guess {number}")))
    eventually(lambda: weft.metrics().total("weft_requests_in_flight") > 100)
    reload(weft)
    assert weft.ask(request("GET /open")).status == status_of(weft, basic("ada", "secret")) == 200
    # One address in 256 shares the queue of the guesses, so there are two to choose from.
    others = [weft.connect(), weft.connect()]
    for number, client in enumerate(others):
        client.send(request("GET /", basic("bob", "pw"), f"X-Forwarded-For: 192.0.2.{number}"))
    first = select.select([client.socket for client in others], [], [], PATIENCE)[0][0]
    assert first.recv(12) == b"HTTP/1.1 200"
    assert weft.ask(request("GET /", basic("slow", "x"), "X-Timeout-Ms: 5")).status == 504
    assert weft.metrics().total("weft_requests_in_flight") > 100


def test_defaults_close_every_route_but_those_that_say_otherwise(launch, users):
    weft = launch.serve({"defaults": {"auth": {"basic": users}, "deny": "10.0.0.0/8"}, "routes": [
        {"match": {"path": "/open"}, "auth": "off", "respond": 200}, {"respond": 200}]})
    assert weft.ask(request("GET /open")).status == 200
    assert [status_of(weft), status_of(weft, basic("ada", "secret"))] == [401, 200]


def test_checks_count_under_the_name_that_a_route_has_now(launch, users):
    closed = {"auth": {"basic": str(users)}, "respond": 200}
    weft = launch.serve({"routes": [closed]})
    reload(weft, routes=[{"match": {"path": "/open"}, "respond": 200}, closed])
    assert status_of(weft) == 401
    weft.await_metric("weft_auth_checks_total", 1, route="route-2")


def warnings_for(tmp_path, **config):
    (tmp_path / "weft.yaml").write_text(json.dumps({"listeners": 8080, **config}))
    result = run_weft("check", tmp_path / "weft.yaml")
    assert result.returncode == 0, result.stderr
    return result.stderr


def test_a_password_before_the_redirect_to_https_gets_a_warning(tmp_path, users):
    def warnings(**keys):
        return warnings_for(tmp_path, defaults={"auth": {"basic": "users"}},
                            routes=[{"redirect": "https", **keys}, {"respond": 200}])
    assert "asks for a password over http" in warnings()
    assert warnings(auth="off") == ""


@pytest.mark.parametrize("name, is_exposed", [
    ("www/users", True), ("www/a/users", True), ("current/users", True), ("www/.htpasswd", False),
    ("www/.private/users", False), ("www-users", False)])
def test_a_password_file_that_a_route_serves_gets_a_warning(tmp_path, users, name, is_exposed):
    (tmp_path / "www").mkdir()
    (tmp_path / "current").symlink_to("www")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    users.rename(tmp_path / name)
    warnings = warnings_for(tmp_path, routes=[
        {"match": {"prefix": "/a"}, "auth": {"basic": name}, "respond": 200}, {"files": "www/"}])
    assert f"{name} is secret" in warnings if is_exposed else warnings == ""


def test_a_private_key_that_a_route_serves_gets_a_warning(tmp_path, authority):
    cert, key = str(authority.localhost.cert), str(authority.localhost.key)
    listener = {"address": 8443, "tls": {"certificates": {"cert": cert, "key": key}}}
    assert f"{key} is secret" in warnings_for(
        tmp_path, listeners=listener, routes={"files": str(authority.localhost.key.parent)})


def test_files_with_byte_order_marks_may_be_joined(launch, users):
    users.write_bytes(b"".join(password_line(user, "pw").encode("utf-8-sig") for user in "ab"))
    weft = serve(launch, users)
    assert [status_of(weft, basic(user, "pw")) for user in "ab"] == [200, 200]


@pytest.mark.parametrize("dollar", ["$$", "\\$"])
def test_a_hash_with_escaped_dollars_is_called_that(tmp_path, users, dollar):
    users.write_text(users.read_text().replace("$", dollar))
    assert "has each $ escaped" in check(tmp_path, {"basic": "users"}).stderr
