"""A small web shop, whose tokens and IDs are new in each session. It refuses any others."""

import json
import re
import secrets
from urllib.parse import parse_qs

from support.http1 import Connection, Message, response

PASSWORD, API_KEY = 'open & "sesame"', "k-5f1d9c0e7b3a4862"

_ASSETS = {"/static/site.css": ("text/css", "body {color: navy}"),
           "/static/shop.js": ("text/javascript", "window.ready = true"),
           "/static/logo.svg": ("image/svg+xml", '<svg xmlns="http://www.w3.org/2000/svg"/>')}

_LOGIN = """<!doctype html><link rel=icon href="data:,"><title>Ada's shop</title>
<link rel=stylesheet href="/static/site.css"><script src="/static/shop.js"></script>
<img src="/static/logo.svg"><img src="http://ads.tracker.test/pixel.gif">
<form method=post action=/login><input type="hidden" name="csrf" value="%s">
<input name=user value=ada><input name=password type=password></form>"""

_ACCOUNT = """<!doctype html><link rel=icon href="data:,"><title>Account</title><script>
async function buy() {
  const xsrf = decodeURIComponent(document.cookie.match(/XSRF-TOKEN=([^;]+)/)[1]);
  const {auth} = await (await fetch("/api/token", {headers: {"X-Api-Key": "%s"}})).json();
  const headers = {"Authorization": "Bearer " + auth.token, "X-XSRF-TOKEN": xsrf,
                   "Content-Type": "application/json"};
  const post = (path, body) => fetch(path, {method: "POST", headers, body: JSON.stringify(body)});
  const order = await (await post("/api/orders", {
      note: "it's {{name}} ${HOME} 100%%d ^ \\\\ é😀!\\n", count: 1})).json();
  await (await fetch(`/api/orders/${order.id}?page=1&tags[]={x}`, {headers})).json();
  await (await fetch("/api/coupons", {headers})).text();
  return (await post("/api/pay", {order_id: order.id, quote: order.quote})).text();
}</script>""" % API_KEY


class Shop:
    """A script for Upstream, for one session at a time."""

    def __init__(self, order_id: int) -> None:
        self.order_id, self.payments = order_id, 0
        self.csrf, self.quote = (secrets.token_hex(8) + "+/=" for _ in range(2))
        self.session, self.visit, self.token = (secrets.token_hex(12) for _ in range(3))

    def __call__(self, connection: Connection, request: Message) -> None:
        connection.send(self._answer(connection.read_body(request)))

    def _answer(self, request: Message) -> bytes:
        html, path = "Content-Type: text/html; charset=utf-8", request.target
        if path in _ASSETS:
            return response(200, f"Content-Type: {_ASSETS[path][0]}", body=_ASSETS[path][1])
        if path == "/":
            return response(200, html, body=_LOGIN % self.csrf)
        if path == "/login":
            form = {"csrf": [self.csrf], "user": ["ada"], "password": [PASSWORD]}
            if parse_qs(request.body.decode()) != form:
                return response(403)
            return response(303, f"Location: /account?visit={self.visit}",
                            f"Set-Cookie: session={self.session}; HttpOnly",
                            f"Set-Cookie: XSRF-TOKEN={self.visit[::-1]}; Path=/")
        if re.findall(r"session=(\w+)", request.get("Cookie") or "") != [self.session]:
            return response(401)
        if path == f"/account?visit={self.visit}":
            return response(200, html, body=_ACCOUNT)
        status, value = self._call(request)
        return response(status, "Content-Type: application/json", body=json.dumps(value))

    def _call(self, request: Message) -> tuple[int, object]:
        path = request.target.partition("?")[0]
        if path == "/api/token" and request.get("X-Api-Key") == API_KEY:
            return 200, {"auth": {"token": self.token}, "page": 1}
        if (request.get("Authorization"), request.get("X-XSRF-TOKEN")) != (
                f"Bearer {self.token}", self.visit[::-1]):
            return 401, None
        if path in ("/api/orders", f"/api/orders/{self.order_id}"):
            return 200, {"id": self.order_id, "quote": self.quote, "count": 1}
        if path == "/api/pay" and json.loads(request.body) == {"order_id": self.order_id,
                                                               "quote": self.quote}:
            self.payments += 1
            return 200, "paid"
        return 404, None
