"""Matches on the query, cookies, the client and lists of paths; and requests that are ambiguous."""

import pytest

from support.http1 import request
from support.upstream import replies

ELSEWHERE = {"allow": "192.0.2.0/24", "respond": 200}


@pytest.mark.parametrize("match, taken, left", [
    ({"query": {"v": "a b"}}, ["/?v=a+b", "/?x&%76=a%20b", "/?v=c&v=a+b"],
     ["/", "/?V=a+b", "/?v"]),
    ({"query": {"v": {"present": True}}}, ["/?v", "/?v="], ["/?vv", "/v"]),
    ({"query": {"v": {"present": False}}}, ["/"], ["/?v"]),
    ({"query": {"v": {"regex": "^[0-9]+$"}, "w": ""}}, ["/?v=%31&w"], ["/?v=1", "/?v=1%0A&w"]),
    ({"cookie": {"b": "1"}}, ["/|Cookie: a=2; b=1", "/|Cookie: a=2|Cookie: b=1", '/|Cookie: b="1"',
                              "/|Cookie: b=%31"], ["/", "/|Cookie: ab=1; B=1; a=b=1"]),
    ({"path": ["/b", "/a"]}, ["/a", "/b"], ["/a/b", "/c"]),
    ({"prefix": ["/b/", "/a"]}, ["/a", "/a/c", "/b/c"], ["/b", "/ab"]),
    ({"client": ["10.0.0.0/8", "::1"]}, ["/|X-Forwarded-For: 10.1.2.3", "/|X-Forwarded-For: ::1"],
     ["/", "/|X-Forwarded-For: 10.1.2.3, 192.0.2.1"]),
])
def test_condition(launch, match, taken, left):
    weft = launch.serve({"trusted_proxies": "127.0.0.1",
                         "routes": [{"match": match, "respond": 201}, {"respond": 202}]})
    for text in taken + left:
        status = weft.ask(request(*f"GET {text}".split("|"))).status
        assert status == (201 if text in taken else 202), text


def test_a_client_cannot_name_its_own_address(launch):
    weft = launch.serve({"routes": [{"match": {"client": "10.0.0.0/8"}, "respond": 201},
                                    {"match": {"client": "127.0.0.1"}, "respond": 202}]})
    assert weft.ask(request("GET /", "X-Forwarded-For: 10.0.0.1")).status == 202


def test_the_longest_prefix_of_a_list_is_replaced(proxied):
    weft, server = proxied(replies(), route={"match": {"prefix": ["/a", "/c/", "/a/b", "/a-"]},
                                             "replace_prefix": "/x"})
    targets = {"/a/1": "/x/1", "/a/b/2": "/x/2", "/a/bb": "/x/bb", "/c/3": "/x/3", "/a-": "/x",
               "/a/%62/../4": "/x/%62/../4"}
    for target in targets:
        weft.ask(request(f"GET {target}"))
    assert [seen.target for seen in server.requests] == list(targets.values())


@pytest.mark.parametrize("key, start, joint", [("query", "GET /?", "&"),
                                               ("cookie", "GET /|Cookie: ", "; ")])
@pytest.mark.parametrize("strict", [{"respond": 403}, ELSEWHERE], ids=["blocking", "guarded"])
@pytest.mark.parametrize("is_last", [False, True])
def test_a_repeated_value_does_not_get_past_a_strict_route(launch, key, start, joint, strict,
                                                           is_last):
    rest = [strict] if is_last else [{"match": {key: {"do": "edit"}}, **strict}, {"respond": 200}]
    weft = launch.serve({"routes": [{"match": {key: {"do": "view"}}, "respond": 200}, *rest]})
    for values, status in [("view", 200), ("view view", 200), ("view edit", 403),
                           ("edit view", 403), ("other edit other", 403)]:
        text = start + joint.join(f"do={value}" for value in values.split())
        assert weft.ask(request(*text.split("|"))).status == status, text


@pytest.mark.parametrize("rest", [[], [{"respond": 404}]])
def test_a_repeated_value_is_not_lost_to_not_found(launch, rest):
    weft = launch.serve({"routes": [{"match": {"query": {"tag": "a"}}, "respond": 200}, *rest]})
    assert weft.ask(request("GET /?tag=b&tag=a")).status == 200


@pytest.mark.parametrize("guard", [{"allow": "192.0.2.1"}, {"allow": []}, {"deny": "127.0.0.1"}])
def test_a_guarded_route_wins_an_ambiguous_path(launch, guard):
    weft = launch.serve({"routes": [{"match": {"prefix": "/public"}, "respond": 200},
                                    {"respond": 200, **guard}]})
    assert [weft.ask(request(f"GET {path}")).status
            for path in ("/public/a%2Fb", "/public%2Fa", "/public;a")] == [200, 403, 403]


@pytest.mark.parametrize("second, status", [("127.0.0.0/8", 200), ("192.0.2.1", 400)])
def test_a_path_between_two_sets_of_access_rules_is_refused(launch, second, status):
    weft = launch.serve({"routes": [
        {"match": {"prefix": "/a"}, "allow": "127.0.0.0/8", "respond": 200},
        {"allow": second, "respond": 200}]})
    assert weft.ask(request("GET /a%2Fb")).status == status


def test_ten_thousand_prefixes_in_one_route(proxied):
    weft, server = proxied(replies(), route={
        "match": {"prefix": [f"/p{number}" for number in range(10000)]}, "strip_prefix": True})
    assert [weft.ask(request(f"GET /p{number}/a")).status for number in (9999, 10000)] == [200, 404]
    assert server.requests[0].target == "/a"
