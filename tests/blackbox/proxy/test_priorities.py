"""Who goes first in an upstream's queue, and who is shed: `priority` and `queue.fair`."""

import pytest

from support.http1 import request, response
from support.lifecycle import reload
from support.tcp import assert_joined, rig_fixture  # noqa: F401
from support.upstream import replies
from support.weft import run_weft

ADMISSIONS = "weft_upstream_admissions_total"
BY_HEADER = {"header": "X-Tenant"}


class Line:
    """An upstream with one slot, whose server answers when the test says so."""

    def __init__(self, launch, server, queue, route):
        self.server, self.far, self.waiting = server, None, 0
        self.upstreams = {"app": {"servers": server.address, "concurrency": 1, "queue": queue}}
        self.weft = launch.serve({"upstreams": self.upstreams, "routes": [
            *({"match": {"prefix": f"/{name}"}, "proxy": "app", "priority": name, **route}
              for name in ("high", "low")), {"proxy": "app", **route}]})

    def send(self, target, *fields):
        client = self.weft.connect()
        client.send(request(f"GET {target}", *fields))
        return client

    def occupy(self, target, *fields):
        client = self.send(target, *fields)
        self.far = self.far or self.server.accept()
        self.far.read_head()
        return client

    def introduce(self, *fields):
        client = self.occupy("/first", *fields)
        self.far.send(response())
        assert client.read().status == 200
        self.weft.await_metric("weft_upstream_concurrency", 0)

    def join(self, target, *fields):
        client = self.send(target, *fields)
        self.waiting += 1
        self.weft.await_metric("weft_upstream_queue_length", self.waiting)
        return client

    def next(self):
        """Answers the request that has the slot, and gives the target of the one that gets it."""
        self.far.send(response())
        self.waiting -= 1
        return self.far.read_head().target


@pytest.fixture(name="line_of")
def line_fixture(launch, upstream):
    def start(queue=100, route=None):
        return Line(launch, upstream(), queue, route or {})
    return start


def test_higher_priorities_go_first(line_of):
    line = line_of()
    line.occupy("/")
    for target in "/low", "/normal", "/high":
        line.join(target)
        line.weft.await_metric("weft_upstream_waiting", 1, priority=target[1:])
    assert [line.next() for _ in range(3)] == ["/high", "/normal", "/low"]
    line.weft.await_metric(ADMISSIONS, 2, priority="normal", result="admitted")


def test_a_full_queue_evicts_the_lowest_priority(line_of):
    line = line_of(2)
    line.occupy("/")
    for evicted in line.join("/low"), line.join("/normal"):
        line.send("/high")
        assert evicted.read().proxy_error == "queue_full"
    assert line.send("/low").read().proxy_error == "queue_full"
    assert [line.next(), line.next()] == ["/high", "/high"]
    for priority, count in {"low": 2, "normal": 1, "high": 0}.items():
        line.weft.await_metric(ADMISSIONS, count, priority=priority, result="shed")


def test_a_retry_keeps_its_priority(line_of):
    line = line_of(route={"retries": {"when": 500, "backoff": "1ms"}})
    line.occupy("/high")
    line.join("/low")
    line.far.send(response(500, "Connection: close"))
    line.far = line.server.accept()
    assert line.far.read_head().target == "/low"
    line.weft.await_metric("weft_upstream_waiting", 1, priority="high")
    line.join("/normal")
    assert line.next() == "/high"


@pytest.mark.parametrize("fair, field, route", [
    (BY_HEADER, "x-tenant: {}", {}),
    ("${cookie.team}", "Cookie: team={}", {}),
    (BY_HEADER, "X-Tenant: {}", {"cache": True}),
])
def test_a_full_queue_evicts_from_the_largest_tenant(line_of, fair, field, route):
    line = line_of({"size": 2, "fair": fair}, route)
    large, small = field.format("large"), field.format("tenant-7")
    line.introduce(small)
    line.occupy("/large/0", large)
    for number in 1, 2:
        line.join(f"/large/{number}", large)
    line.send("/small", small)
    line.weft.await_metric("weft_upstream_shed_total", 1)
    assert "/small" in {line.next(), line.next()}
    assert b"tenant-7" not in line.weft.ask_admin("GET /metrics").body


def test_forward_auth_waits_with_the_priority_of_its_request(launch, upstream):
    sso = upstream()
    guarded = {"proxy": "app", "auth": {"forward": {"upstream": "sso", "path": "/verify"}}}
    weft = launch.serve({
        "upstreams": {"app": upstream(replies()).address,
                      "sso": {"servers": sso.address, "concurrency": 1}},
        "routes": [{"match": {"prefix": "/high"}, "priority": "high", **guarded}, guarded]})
    weft.connect().send(request())
    sso.accept().read_head()
    weft.connect().send(request("GET /high"))
    weft.await_metric("weft_upstream_waiting", 1, upstream="sso", priority="high")


def test_waiters_keep_their_order_through_a_reload(line_of):
    line = line_of({"fair": BY_HEADER})
    line.occupy("/", "X-Tenant: a")
    line.join("/low", "X-Tenant: a")
    line.join("/high", "X-Tenant: b")
    reload(line.weft, upstreams={"app": {**line.upstreams["app"], "queue": {"fair": "client"}}})
    assert [line.next(), line.next()] == ["/high", "/low"]


def test_a_tenant_s_tcp_connection_outlives_a_reload(rig):
    db = {"servers": rig.listen(), "concurrency": 2}
    weft = rig.start(db={**db, "queue": {"fair": "client"}})
    _, second = rig.pair(), rig.pair()
    reload(weft, upstreams={"db": db})
    waiter = rig.connect()
    weft.await_metric("weft_upstream_queue_length", 1)
    for peer in second:
        peer.close()
    assert_joined(waiter, rig.accept())


def test_giving_up_for_the_client_s_own_deadline_is_not_a_shed(line_of):
    line = line_of()
    line.occupy("/")
    assert line.send("/", "X-Timeout-Ms: 300").read().status in (503, 504)
    line.weft.await_metric(ADMISSIONS, 1, result="client_deadline")
    assert line.weft.metrics().total("weft_upstream_shed_total") == 0


@pytest.mark.parametrize("queue, words", [
    ("{fair: tenant}", "is not client, {header: NAME} or a text with variables"),
    ("{fair: {}}", "header"),
    ("{fair: '${heder.x}'}", "heder"),
    ("{fair: client, size: 0}", "fair has no effect with size: 0"),
])
def test_mistakes_are_named(tmp_path, queue, words):
    (file := tmp_path / "weft.yaml").write_text(
        "listeners: 1\nroutes: {proxy: app}\n"
        f"upstreams: {{app: {{servers: 5, concurrency: 1, queue: {queue}}}}}\n")
    done = run_weft("check", file)
    assert done.returncode != 0 and words in done.stderr
