"""Each filter before each handler, in the cases where features most often break one another.

A new filter is a row in FILTERS, and a new handler one in HANDLERS.
"""

import json
import socket
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pytest

from support.http1 import Message, request
from support.waiting import eventually

LARGE = 1 << 20
UPGRADE = ("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13",
           "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==")
MASKED_PING, PONG = b"\x89\x80\0\0\0\0", b"\x8a\x00"


@dataclass
class Filter:
    keys: dict[str, Any]
    holds: Callable[[Message], bool] = lambda _: True  # of every final response
    headers: tuple[str, ...] = ()  # that a request needs to pass
    top_level: dict[str, Any] = field(default_factory=dict)


FILTERS = {
    "none": Filter({}),
    "rate_limit": Filter({"rate_limit": "1000/s"}),
    "max_body": Filter({"max_body": "1KiB"}),
    "strip_prefix": Filter({"strip_prefix": True}),
    "request_headers": Filter({"headers": {"request": {"set": {"X-Client": "${client.ip}"}}}}),
    "response_headers": Filter({"headers": {"response": {"set": {"X-Id": "${request.id}"}}}},
                               lambda answer: bool(answer.get("X-Id"))),
    "server_timing": Filter({"server_timing": True},
                            lambda answer: "weft;dur=" in answer.get("Server-Timing")),
}


@dataclass
class Handler:
    keys: dict[str, Any]
    status: int = 200
    cases: tuple[str, ...] = ("head", "error")
    refuses: tuple[str, ...] = ()  # filters that are an error in its route


EVERY_CASE = ("head", "not_modified", "upgrade", "error", "large", "cancel")
HANDLERS = {
    "proxy": Handler({"proxy": "app"}, cases=EVERY_CASE),
    "origin": Handler({"origin": True}, cases=EVERY_CASE),
    "respond": Handler({"respond": {"body": "x" * LARGE}}, cases=("head", "error", "large"),
                       refuses=("strip_prefix", "request_headers")),
    "redirect": Handler({"redirect": "https://b.test"}, 308, refuses=("request_headers",)),
}


class Run:
    """One connection to a route. Each method is a case, and returns the status that is logged."""

    def __init__(self, weft, its_filter, handler):
        self.weft, self.filter, self.handler = weft, its_filter, handler
        self.client = weft.connect()

    def send(self, start, *headers):
        self.client.send(request(start, *headers, *self.filter.headers))

    def ask(self, start, *headers):
        self.send(start, *headers)
        answer = self.client.read_head()
        assert self.filter.holds(answer), answer
        return answer if start.startswith("HEAD") else self.client.read_body(answer)

    def head(self):
        assert self.ask("HEAD /").status == self.handler.status
        return self.handler.status

    def not_modified(self):
        assert self.ask("GET /?status=304").status == 304
        return 304

    def error(self):
        assert self.ask("GET /", "X-Timeout-Ms: 0").proxy_error == "client_deadline"
        return 504

    def large(self):
        assert len(self.ask(f"GET /?size={LARGE}").body) == LARGE
        return 200

    def upgrade(self):
        assert self.ask("GET /ws", *UPGRADE).status == 101
        self.client.send(MASKED_PING)
        assert self.client.read_exactly(2) == PONG
        self.client = self.weft.connect()
        return 101

    def cancel(self):
        self.send("GET /?fault=hang")
        self.weft.await_metric("weft_requests_in_flight", 1)
        self.client.socket.shutdown(socket.SHUT_RDWR)
        self.client = self.weft.connect()
        return 499


@pytest.mark.threads
@pytest.mark.parametrize("filter_name, handler_name", [
    (name, handler) for handler in HANDLERS for name in FILTERS
    if name not in HANDLERS[handler].refuses])
def test_a_filter_works_before_a_handler(launch, tmp_path, filter_name, handler_name):
    its_filter, handler = FILTERS[filter_name], HANDLERS[handler_name]
    log = tmp_path / "access.log"
    weft = launch.serve({
        "access_log": log, "upstreams": {"app": launch.command("origin").url},
        "routes": [{"match": {"prefix": "/"}, **handler.keys, **its_filter.keys}],
        **its_filter.top_level})
    run, statuses = Run(weft, its_filter, handler), []
    # The last shows that the case before it left the connection in order.
    for case in (*handler.cases, "head"):
        statuses.append(getattr(run, case)())
        weft.await_metric("weft_requests_total", len(statuses))
        weft.await_metric("weft_requests_in_flight", 0)

    eventually(lambda: log.read_text().count("\n") == len(statuses))
    logged = [json.loads(line)["status"] for line in log.read_text().splitlines()]
    assert sorted(logged) == sorted(statuses)
