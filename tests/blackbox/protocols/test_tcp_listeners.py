"""Where a TCP listener sends a connection, and what reloads, limits and the admin port do to it."""

import json
import select
import signal
import socket

import pytest

from support.browser import PHONE, driving
from support.certificates import secured
from support.lifecycle import components, reload
from support.ports import free_port
from support.tcp import assert_joined, assert_reset, client_hello, in_records, read_exactly, reset
from support.tcp import rig_fixture  # noqa: F401
from support.waiting import PATIENCE, eventually
from support.weft import run_weft

NAMES = {"a.example.com": "exact", "*.example.com": "wide", "*.eu.example.com": "narrow"}


def start_by_name(rig, listener=None, **tcp):
    return rig.start({"tcp": {"by_name": NAMES, **tcp}, **(listener or {})},
                     upstreams={name: rig.listen(name) for name in (*NAMES.values(), "rest")})


def assert_reaches(rig, name, data):
    rig.connect().sendall(data)
    assert read_exactly(rig.accept(name), len(data)) == data


def listed(weft):
    return json.loads(weft.ask_admin("GET /requests").body)["requests"]


def test_the_most_specific_name_wins_and_every_byte_is_passed_on(rig):
    start_by_name(rig, default="rest")
    for name, upstream in {"a.example.com": "exact", "A.Example.COM.": "exact",
                           "b.example.com": "wide", "x.a.example.com": "wide",
                           "eu.example.com": "wide", "x.y.eu.example.com": "narrow",
                           "example.com": "rest", "aexample.com": "rest", None: "rest"}.items():
        assert_reaches(rig, upstream, client_hello(name) + b"what follows")


def test_a_hello_may_come_in_many_records_and_packets(rig):
    start_by_name(rig)
    for size in 1, 3, 100:
        hello, client = in_records(client_hello("a.example.com"), size), rig.connect()
        for byte in hello:
            client.sendall(bytes([byte]))
        assert read_exactly(rig.accept("exact"), len(hello)) == hello


def test_what_is_no_hello_goes_to_the_default_at_once(rig):
    start_by_name(rig, {"timeouts": {"handshake": "1h"}}, default="rest")
    endless = b"\x16\x03\x01\x00\x04\x01\x00\xff\xff" + 12000 * b"\x16\x03\x01\x00\x01x"
    for data in b"P", b"\x16\x03\x01\x00\x00", b"\x16\x03\x01\x00\x05\x01\x00\x00\x01x", endless:
        assert_reaches(rig, "rest", data)


def test_a_silent_client_goes_to_the_default_in_time(rig):
    start_by_name(rig, {"timeouts": {"handshake": "50ms"}}, default="rest")
    assert_joined(rig.connect(), rig.accept("rest"))


def test_an_unknown_name_is_refused_without_a_default(rig):
    weft = start_by_name(rig)
    rig.assert_refused(client_hello("other.test"))
    assert rig.logged()[0].items() >= {"host": "other.test", "upstream": None,
                                       "error": "destination_not_found"}.items()
    weft.await_metric("weft_tcp_errors_total", 1, error="destination_not_found")


def test_names_also_choose_where_weft_ends_tls(rig, authority):
    start_by_name(rig, secured(authority.issue("*.example.com")))
    client = authority.client_context().wrap_socket(rig.connect(), server_hostname="b.example.com")
    assert_joined(rig.keep(client), rig.accept("wide"))


def test_a_dead_server_is_passed_over_and_then_ejected(rig):
    dead = f"127.0.0.1:{free_port()}"
    weft = rig.start(db={"servers": [dead, rig.listen()], "balance": "round_robin",
                         "ejection": {"failures": 2, "duration": "1h"}})
    for _ in range(6):
        for peer in rig.pair():
            peer.close()
    weft.await_metric("weft_upstream_server_up", 0, server=dead)
    assert [each for line in rig.logged(6) for each in line["failed_attempts"]] == 2 * [
        {"server": dead, "error": "connection_refused", "cause": None}]
    eventually(lambda: f"listener front, server {dead}: The upstream refused" in weft.log)


def test_with_no_server_to_be_had_the_client_is_reset(rig):
    rig.start(db={"servers": [free_port(), free_port()]})
    rig.assert_refused()
    assert rig.logged()[0].items() >= {"error": "connection_refused", "attempts": 2}.items()


def test_health_checks_only_connect(rig):
    weft = rig.start(db={"health": {"interval": "20ms"}})
    assert rig.accept().recv(1) == b""
    rig.server("db").close()
    weft.await_metric("weft_upstream_server_up", 0)
    rig.assert_refused()
    assert rig.logged()[0]["error"] == "destination_unavailable"


def next_server(rig, names, source="127.0.0.1"):
    client = rig.connect(source)
    ready = select.select([rig.server(name) for name in names], [], [], PATIENCE)[0]
    [name] = (name for name in names if rig.server(name) in ready)
    assert_joined(client, rig.accept(name))
    return name


def test_a_hash_keeps_each_client_with_one_server(rig):
    rig.start(db={"servers": [rig.listen(name) for name in "ab"], "balance": {"hash": "client"}})
    choices = [{next_server(rig, "ab", f"127.0.0.{host}") for _ in range(3)}
               for host in range(1, 31)]
    assert {"".join(each) for each in choices} == {"a", "b"}


def test_open_connections_count_as_load(rig):
    rig.start(db={"servers": [rig.listen(name) for name in "ab"]})
    for _ in range(10):
        assert {next_server(rig, "ab"), next_server(rig, "ab")} == {"a", "b"}


def test_a_connection_holds_its_place_through_a_reload_of_its_upstream(rig):
    db = {"servers": rig.listen(), "concurrency": 1}
    weft = rig.start(db={**db, "queue": 0})
    first = rig.pair()
    rig.assert_refused()
    assert rig.logged()[0]["error"] == "queue_full"
    reload(weft, upstreams={"db": db})
    leaver = rig.connect()
    eventually(lambda: [each["state"] for each in listed(weft)] == ["tunnel", "waiting"])
    reset(leaver)
    assert rig.logged(2)[1]["error"] == "client_closed"
    waiter = rig.connect()
    eventually(lambda: len(listed(weft)) == 2)
    for peer in first:
        peer.close()
    assert_joined(waiter, rig.accept())


def test_a_client_waits_at_the_listeners_cap(rig):
    weft = rig.start({"max_connections": 1})
    first, waiter = rig.pair(), rig.connect()
    weft.await_metric("weft_connections_limited_total", 1)
    for peer in first:
        peer.close()
    assert_joined(waiter, rig.accept())


def test_the_proxy_protocol_comes_in_before_the_hello_and_goes_out(rig):
    rig.start({"proxy_protocol": True, "tcp": {"by_name": {"a.test": "db"}}},
              {"proxy_protocol": "v1"})
    assert_reaches(rig, "db", b"PROXY TCP4 192.0.2.1 192.0.2.2 1000 443\r\n"
                   + client_hello("a.test"))
    assert listed(rig.weft)[0].items() >= {"client": "192.0.2.1", "host": "a.test"}.items()


def test_a_proxy_header_goes_out_before_the_client_speaks(rig):
    weft = rig.start(db={"proxy_protocol": "v1"})
    header = f"PROXY TCP4 127.0.0.1 127.0.0.1 {rig.connect().getsockname()[1]} {weft.port}\r\n"
    assert read_exactly(rig.accept(), len(header)) == header.encode()


def test_both_sides_may_be_unix_sockets(rig, tmp_path):
    weft = rig.start(db={"servers": rig.listen(path=tmp_path / "db")})
    reload(weft, listeners=[{"address": f"unix:{tmp_path}/front", "tcp": "db"}])
    (client := rig.keep(socket.socket(socket.AF_UNIX))).connect(f"{tmp_path}/front")
    server = rig.accept()
    for _ in range(20):
        client.sendall(data := bytes(range(256)) * 400)
        assert read_exactly(server, len(data)) == data
        assert_joined(client, server)


@pytest.mark.threads
def test_connections_outlive_their_upstream_their_generation_and_their_log(rig, tmp_path):
    weft = rig.start(db={"concurrency": 5})
    address, old = f"127.0.0.1:{weft.port}", rig.pair()
    reload(weft, listeners=[{"address": address, "tcp": "new"}],
           upstreams={"new": rig.listen("new")})
    new = rig.pair("new")
    reload(weft, listeners=[address], upstreams={}, routes=[{"origin": True}],
           access_log=str(log := tmp_path / "later.log"))
    assert weft.ask().status == 200
    eventually(lambda: [each["name"] for each in components(weft)
                        if each["name"].startswith(("routes", "upstream"))] == ["routes"])
    for client, server in old, new:
        assert_joined(client, server)
        client.close()
        server.close()
    eventually(lambda: all(f'"upstream":"{name}"' in log.read_text() for name in ("db", "new")))


def test_stopping_waits_for_connections(rig):
    weft = rig.start(shutdown={"drain": "1h"})
    client, server = rig.pair()
    weft.process.send_signal(signal.SIGTERM)
    eventually(lambda: any(each["state"] == "unloading" for each in components(weft)))
    assert_joined(client, server)
    client.close()
    server.close()
    assert weft.process.wait(PATIENCE) == 0


def test_the_end_of_the_drain_resets_both_sides(rig):
    weft = rig.start(shutdown={"drain": "50ms"})
    peers = rig.pair()
    weft.process.send_signal(signal.SIGTERM)
    for peer in peers:
        assert_reset(peer)
    assert weft.process.wait(PATIENCE) == 0
    assert rig.logged()[0]["error"] == "cancelled"


def test_the_admin_port_shows_a_connection_and_cancels_it(rig, tmp_path):
    weft = rig.start()
    peers = rig.pair()
    [shown] = listed(weft)
    assert shown.items() >= {"protocol": "TCP", "state": "tunnel", "upstream": "db"}.items()
    with driving(tmp_path) as tab:
        tab.open(f"http://127.0.0.1:{weft.admin_port}/", PHONE)
        tab.await_text("#tunnels", "TCP")
        tab.await_text("#tcp", "front")
        assert tab.rows("#tcp")[0].items() >= {"Upstream": "db", "Open": "1"}.items()
        assert not tab.scrolls_sideways()
    assert weft.ask_admin(f"DELETE /requests/{shown['id']}").status == 200
    for peer in peers:
        assert_reset(peer)


@pytest.mark.parametrize("listeners, more, status, words", [
    ("{address: 1, tcp: dv}", "", 2, 'no upstream is named "dv"; did you mean "db"?'),
    ("{address: 1, tcp: {}}", "", 2, "tcp needs an upstream"),
    ("{address: 1, tcp: {by_name: {a.*.test: db}}}", "", 2, "only as its first label"),
    ("{address: 1, tcp: {by_name: {a.test: db, A.test.: db}}}", "", 2, 'has "a.test" twice'),
    ("{address: 1, tcp: db, protocol: h2}", "", 2, "no effect on a listener with tcp"),
    ("[{address: 1, tcp: db}, 2]", "", 2, 'the key "routes" is missing'),
    ("1", "routes: []", 2, "routes cannot be empty"),
    ("{address: 1, timeouts: {idle: 1s}}", "", 2, "no effect on a listener without tcp"),
    ("{address: 1, tcp: db, name: a}", "routes: {match: {listener: a}, proxy: db}", 2,
     "relays TCP"),
    ("{address: 1, tcp: auto}", "", 0, "does not limit TCP connections"),
    ("{address: 1, tcp: paths}", "", 0, "TCP connections have no such key"),
])
def test_mistakes_are_named(tmp_path, listeners, more, status, words):
    (file := tmp_path / "weft.yaml").write_text(
        f"listeners: {listeners}\nupstreams:\n  db: 5\n  auto: {{servers: 5, concurrency: auto}}\n"
        f"  paths: {{servers: 5, balance: {{hash: path}}}}\n{more}\n")
    done = run_weft("check", file)
    assert words in done.stderr
    assert done.returncode == status


def test_explaining_passes_over_tcp_listeners_unless_one_is_meant(tmp_path):
    (file := tmp_path / "weft.yaml").write_text(
        "listeners: [{address: 1, tcp: db}, 2]\nupstreams: {db: 5}\nroutes: {proxy: db}\n")
    assert "on the listener listener-2" in run_weft("check", file, "--explain", "/").stdout
    assert "relays TCP" in run_weft("check", file, "--explain", "http://localhost:1/").stderr
