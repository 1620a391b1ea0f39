"""Texts with variables as the keys of rate limits and of balancing."""

import base64
import hashlib

import pytest

from support.http1 import request, response
from support.upstream import replies


def limited(launch, key, **keys):
    return launch.serve({"routes": [
        {"rate_limit": {"rate": "1/h", "by": key}, "respond": 200, **keys}]})


@pytest.mark.threads
def test_each_set_of_values_has_an_allowance_and_none_counts_by_the_client(launch):
    weft = limited(launch, "${query.a}${query.b}")
    queries = ["a=x&b=yz", "a=xy&b=z", "b=yz&a=%78", "", "c=1"]
    assert [weft.ask(request(f"GET /?{each}")).status for each in queries] == [
        200, 200, 429, 200, 429]


def test_a_limit_by_user_is_charged_after_authentication(launch, tmp_path):
    digest = base64.b64encode(hashlib.sha1(b"pw").digest()).decode()
    (tmp_path / "users").write_text(f"a:{{SHA}}{digest}\nb:{{SHA}}{digest}\n")
    weft = limited(launch, "${auth.user}", auth={"basic": "users"})
    assert [weft.ask(request("GET /", f"Authorization: Basic {base64.b64encode(each).decode()}"))
            .status for each in (b"a:bad", b"a:pw", b"b:pw", b"a:pw")] == [401, 200, 200, 429]


def test_a_hash_of_a_text_keeps_to_a_server_unless_it_has_no_value(launch, upstream):
    servers = [upstream(replies(response(body=name))).address for name in "ab"]
    weft = launch.proxy(*servers, upstream={"balance": {"hash": "user-${query.u}"}})

    def reached(queries):
        return {weft.ask(request(f"GET /?{each}")).body for each in queries}
    assert len(reached(f"u=7&n={number}" for number in range(20))) == 1
    assert len(reached(f"u={number}" for number in range(40))) == 2
    assert len(reached([""] * 40)) == 2
