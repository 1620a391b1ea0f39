"""Reloads, restarts of components, and files that change."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from support import http2
from support.certificates import secured
from support.http1 import connect, request, response
from support.lifecycle import components, config_file, editing, handing_over, reload
from support.ports import free_port, is_listening
from support.upstream import replies
from support.waiting import eventually
from support.weft import SANITIZED, WEFT


def answering(status):
    return [{"name": "all", "respond": {"status": status}}]


def states(weft, name):
    return sorted(each["state"] for each in components(weft) if each["name"] == name)


@pytest.mark.threads
def test_a_request_ends_on_its_generation_and_the_next_sees_the_new_one(launch, upstream):
    server = upstream()
    weft = launch.proxy(server.address, route={"headers": {"response": {"set": {"Era": "old"}}}})
    client, h2 = weft.connect(), http2.client(weft.connect())
    client.send(request())
    far = server.accept()
    far.read()
    reload(weft, routes=answering(202), upstreams={})
    assert states(weft, "routes") == ["active", "unloading"]

    far.send(response())
    assert client.read().get("Era") == "old"
    assert client.ask().status == 202
    h2.send(http2.headers(1))
    assert h2.finish(1).status == 202 and h2.goaway is None
    assert far.read_until_closed() == b""
    eventually(lambda: states(weft, "routes") == ["active"] and not states(weft, "upstream:app"))


def test_what_has_not_changed_keeps_its_pool_its_counts_and_its_rate_limit(proxied):
    limited = {"rate_limit": {"rate": "1/h", "burst": 2}}
    weft, server = proxied(replies(), route=limited)
    assert weft.ask().status == 200
    with editing(weft) as config:
        config["routes"].insert(0, {"match": {"path": "/new"}, "respond": {"status": 202}})
    weft.process.send_signal(signal.SIGHUP)
    weft.await_metric("weft_config_reloads_total", 1, result="success")
    assert [weft.ask().status, weft.ask().status] == [200, 429]
    assert len(server.connections) == 1
    weft.await_metric("weft_requests_total", 2, route="all", code=200)


def test_a_failed_reload_gives_back_what_it_took_and_says_why(launch, upstream):
    weft, taken, free = launch.serve({"routes": answering(200)}), upstream(), free_port()
    listeners = [f"127.0.0.1:{port}" for port in (weft.port, free, taken.port)]
    words = reload(weft, 422, routes=answering(202), listeners=listeners).body.decode()
    assert words.startswith(f"{config_file(weft)}:") and "already in use" in words
    assert weft.ask().status == 200 and not is_listening(free)
    failed = eventually(lambda: [each for each in components(weft) if each["state"] == "failed"])
    assert failed[0]["name"] == "listener:listener-3" and taken.address in failed[0]["cause"]
    assert weft.metrics().total("weft_config_last_reload_successful") == 0

    reload(weft, listeners=listeners[:2])
    with connect(free) as client:
        assert client.ask().status == 202
    assert {each["state"] for each in components(weft) if not each["retired"]} == {"active"}


@pytest.mark.parametrize("change", [{"workers": 3}, {"max_connections": 9}, {"user": "nobody"},
                                    {"admin": "off"}])
def test_a_setting_that_needs_a_restart_says_so(launch, change):
    weft = launch.serve({"routes": answering(200)})
    assert b"needs a restart" in reload(weft, 422, routes=answering(202), **change).body
    assert weft.ask().status == 200


@pytest.mark.threads
def test_a_removed_listener_drains_and_a_renamed_one_keeps_its_connections(launch):
    weft = launch.serve({"listeners": [{}, {}], "routes": [{"origin": True}]})
    leaving, staying = weft.connect(0), weft.connect(1)
    assert staying.ask().status == 200
    leaving.send(request("POST /echo", "Content-Length: 2") + b"a")
    head = leaving.read_head()
    reload(weft, listeners=[f"127.0.0.1:{weft.ports[1]}"], routes=answering(202))
    eventually(lambda: not is_listening(weft.ports[0]))
    leaving.send(b"b")
    assert leaving.read_body(head).body == b"ab" and leaving.read_until_closed() == b""
    assert staying.ask().status == 202
    staying.close()
    eventually(lambda: {n for _, n in weft.metrics().series("weft_connections_open")} == {0})


def test_trust_is_withdrawn_from_connections_that_are_open(launch):
    weft = launch.serve({"trusted_proxies": ["127.0.0.1"], "routes": [{"origin": True}]})
    client, asking = weft.connect(), request("GET /headers", "X-Forwarded-For: 192.0.2.1")
    assert b"192.0.2.1" in client.ask(asking).body
    reload(weft, trusted_proxies=[])
    assert b"192.0.2.1" not in client.ask(asking).body


def test_a_restart_replaces_one_component(proxied):
    weft, server = proxied(replies())
    client = weft.connect()
    for count, name in ((1, "routes"), (2, "app"), (3, "upstream%3Aapp")):
        client.ask()
        assert weft.ask_admin(f"POST /components/{name}/restart").status == 200
        assert client.ask().status == 200 and len(server.connections) == count
    assert weft.ask_admin("POST /components/listener:listener-1/restart").status == 200
    assert weft.ask().status == 200 and client.read_until_closed() == b""
    assert weft.ask_admin("POST /components/nothing/restart").status == 404
    assert weft.ask_admin("GET /reload").status == 405


class Volume:
    """Files that change as a Kubernetes volume's do: by the swap of a link to their folder."""

    def __init__(self, path):
        self.path, self._versions = path, 0

    def publish(self, **files):
        self._versions += 1
        folder = self.path / f"..{self._versions}"
        folder.mkdir()
        for name, text in files.items():
            (folder / name).write_text(text)
            if not (self.path / name).is_symlink():
                (self.path / name).symlink_to(f"..data/{name}")
        (self.path / "..next").symlink_to(folder.name)
        (self.path / "..next").replace(self.path / "..data")


def test_watch_follows_a_swapped_link(launch, tmp_path):
    volume, port = Volume(tmp_path), free_port()

    def publish(status):
        volume.publish(config=json.dumps(
            {"listeners": [f"127.0.0.1:{port}"], "admin": "off", "routes": answering(status)}))
    publish(200)
    weft = launch.start("serve", tmp_path / "config", "--watch", ports=[port])
    client = weft.connect()
    volume.publish(config="routes: [")
    eventually(lambda: "the reload failed" in weft.log)
    assert client.ask().status == 200
    publish(202)
    eventually(lambda: client.ask().status == 202)
    assert weft.log.count("the reload failed") == 1


@pytest.mark.threads
def test_a_renewed_certificate_is_picked_up_and_a_bad_pair_is_not(launch, authority, tmp_path):
    volume, old, new = Volume(tmp_path), authority.localhost, authority.issue("localhost")
    volume.publish(cert=old.cert.read_text(), key=old.key.read_text())
    weft = launch.serve({"listeners": [{"tls": {"certificates": [{"cert": "cert", "key": "key"}]}}],
                         "routes": answering(200)})

    def shown():
        with connect(weft.port, tls=authority.client_context()) as client:
            return client.socket.getpeercert(binary_form=True)
    early = weft.connect(tls=authority.client_context())
    volume.publish(cert=new.cert.read_text(), key=old.key.read_text())
    eventually(lambda: states(weft, "certificates:listener-1") == ["active", "failed"])
    assert shown() == old.der
    volume.publish(cert=new.cert.read_text(), key=new.key.read_text())
    eventually(lambda: shown() == new.der)
    eventually(lambda: states(weft, "certificates:listener-1") == ["active"])
    assert early.ask().status == 200


def footprint(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return (int(status.split("RssAnon:")[1].split()[0]) << 10,
            len(list(Path(f"/proc/{pid}/fd").iterdir())))


@pytest.mark.threads
def test_reloads_and_a_handover_under_load_lose_no_request_and_leak_nothing(
        launch, authority, tmp_path):
    origin = launch.command("origin")
    weft = launch.serve({"listeners": [{}, secured(authority.localhost)],
                         "access_log": "/dev/null",
                         "upstreams": {"app": {"servers": [origin.url]}},
                         "routes": [{"name": "all", "proxy": "app"}]})
    secure = ("--cacert", authority.cert, f"https://localhost:{weft.ports[1]}/")
    kinds = [(weft.url,), (weft.url, "--h2", "--streams", 4), secure, (*secure, "--h2"),
             (weft.url, "--no-keepalive")]
    loads = [subprocess.Popen(
        [WEFT, "load", *map(str, kind), "-t1", "-c3", "-R500", "-d5m", "--body=x", "--json=-"],
        stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for kind in kinds]

    def churn(count):
        for n in range(count):
            reload(weft, upstreams={"app": {"servers": [{"address": origin.url, "weight": n + 1}]}},
                   routes=[{"name": f"route-{n}", "proxy": "app", "rate_limit": {"rate": 9999}}])
        eventually(lambda: states(weft, "routes") == ["active"])
        return footprint(weft.process.pid)
    try:
        eventually(lambda: weft.metrics().total("weft_requests_total") > 200)
        (memory, descriptors), later = churn(40 if SANITIZED else 200), churn(
            60 if SANITIZED else 800)
        assert later[1] < descriptors + 25
        assert SANITIZED or later[0] < memory + (3 << 20)
        with handing_over(weft):
            assert weft.process.wait(30) == 0
            eventually(lambda: weft.metrics().total("weft_requests_total") > 200)
            for load in loads:
                load.send_signal(signal.SIGINT)
            results = [json.loads(load.communicate()[0]) for load in loads]
    finally:
        for load in loads:
            load.kill()
            load.wait()
    for result in results:
        assert result["ops"]["ok"] > 50 and result["errors"] == {}
