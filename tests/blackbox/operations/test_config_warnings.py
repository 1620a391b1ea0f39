"""Warnings for a configuration that is valid, but can hardly be meant."""

import re

import pytest

from support.http1 import request
from support.waiting import eventually
from support.weft import run_weft


def routes(*lines):
    return "routes:\n" + "".join(f"- {line}\n" for line in lines)


def header(value):
    return routes(f"{{proxy: app, headers: {{request: {{set: {{X-A: '{value}'}}}}}}}}")


def matching(conditions):
    return routes(f"{{proxy: app, match: {{{conditions}}}}}")


ANY = routes("proxy: app")

DOUBTFUL = {
    "hidden": (routes("proxy: app", "{match: {prefix: /admin}, respond: 403}"),
               "5:3: warning: this route is never used: the route on line 4 takes"),
    "hidden by two": (routes("redirect: https", "{match: {scheme: https}, proxy: app}",
                             "respond: 403"),
                      "routes from line 4 to line 5"),
    "address": (header("$remote_addr"), "weft's spelling is ${client.ip}"),
    "host": (header("for $host."), "${request.host}"),
    "header": (header("$http_user_agent"), "${header.user-agent}"),
    "cookie": (header("$cookie_a_b"), "${cookie.a_b}"),
    "no such value": (header("$server_port"), "$server_port is plain text here, not a variable\n"),
    "Caddy": (header("{remote_host}"), "${client.ip}"),
    "HAProxy": (header("%[src]"), "${client.ip}"),
    "shell": (header("Bearer $API_TOKEN"), "${API_TOKEN}"),
    "beside the environment": (header("${SECRET}$uri"), "${request.path}"),
    "redirect": (routes("redirect: /new$request_uri"), "${request.target}"),
    "group": (routes("{match: {prefix: /a}, replace_prefix: /b/$1, proxy: app}"), "${match.1}"),
    "group in a body": (routes("{match: {regex: (a)}, respond: {body: $2}}"), "${match.2}"),
    "star": (matching("prefix: /g/*"), "write prefix: /g/\n"),
    "stars in a path": (matching("path: /g/**"), "write prefix: /g/\n"),
    "regex as prefix": (matching("prefix: /g/.*"), "write prefix: /g/\n"),
    "star inside": (matching("path: /*.php"), "use regex"),
    "parameter": (matching("path: '/users/:id'"), "use regex"),
    "tilde": (matching("regex: '~ ^/a'"), "no ~"),
    "any host": (matching("host: _"), "leave the key out"),
    "any method": (matching("method: ANY"), "leave the key out"),
    "dropped header": (matching("header: {X-Real-IP: 192.0.2.1}"), "trusted_proxies"),
    "dropped key": (routes("{proxy: app, rate_limit: {rate: 1, by: {header: X-Forwarded-For}}}"),
                    "trusted_proxies"),
    "no body": (routes("{proxy: app, max_body: 0}"), "write max_body: none"),
    "no location": (routes("respond: 301"), "write redirect:"),
    "log's folder": ("access_log: missing/a.log\n" + ANY, "there is no folder"),
    "log under a file": ("access_log: weft.yaml/a.log\n" + ANY, "there is no folder"),
    "log is a folder": ("access_log: /\n" + ANY, "which is a folder"),
    "log's keyword": ("access_log: stderr\n" + ANY, "stdout and off"),
    "socket's folder": ("admin: unix:/no/such/a.sock\n" + ANY, "there is no folder /no/such"),
    "user": ("user: no-such-user\n" + ANY, "there is no user"),
}

SOUND = {
    "narrow first": routes("{match: {prefix: /admin}, respond: 403}", "proxy: app"),
    "redirect to https": routes("redirect: https", "proxy: app"),
    "price and template": routes("respond: {body: 'Only $1 at {host}, or $USD'}"),
    "hash": header("$2y$10$abc$DEF"),
    "secret": header("${SECRET}"),
    "OData": matching("prefix: /$metadata"),
    "regex": matching("regex: '^/a{1}/(b|$uri)$'"),
    "trusted header": "trusted_proxies: 10.0.0.0/8\n" + matching("header: {X-Real-IP: a}"),
    "new log": "access_log: a.log\n" + ANY,
    "device": "access_log: /dev/stderr\n" + ANY,
}


def check(tmp_path, text, *flags):
    path = tmp_path / "weft.yaml"
    path.write_text("listeners: 8080\nupstreams: {app: 3000}\n" + text)
    return run_weft("check", *flags, path, env={"SECRET": "$host/$1"})


@pytest.mark.parametrize("text, advice", DOUBTFUL.values(), ids=DOUBTFUL)
def test_a_warning_says_where_and_what_and_fails_only_a_strict_check(tmp_path, text, advice):
    result = check(tmp_path, text)
    assert re.fullmatch(r".*/weft\.yaml:\d+:\d+: warning: .*\n", result.stderr)
    assert advice in result.stderr
    assert result.returncode == 0 and "is a valid configuration" in result.stdout
    strict = check(tmp_path, text, "--strict")
    assert (strict.returncode, strict.stdout, strict.stderr) == (2, "", result.stderr)


@pytest.mark.parametrize("text", SOUND.values(), ids=SOUND)
def test_what_may_well_be_meant_passes_in_silence(tmp_path, text):
    result = check(tmp_path, text, "--strict")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("listeners, server, first, warns", [
    ("8080", "8080", "", True),
    ("':8080'", "'[::1]:8080'", "{match: {path: /a}, respond: 200}, ", True),
    ("[8081, 'unix:a.sock']", "'unix:a.sock'", "", True),
    ("':8080'", "192.0.2.1:8080", "", False),
    ("[8080, {name: b, address: 8081}]", "8081", "{match: {listener: b}, origin: true}, ", False),
])
def test_a_route_that_leads_back_to_itself(tmp_path, listeners, server, first, warns):
    (tmp_path / "weft.yaml").write_text(
        f"listeners: {listeners}\nupstreams: {{app: {server}}}\nroutes: [{first}{{proxy: app}}]\n")
    result = run_weft("check", tmp_path / "weft.yaml")
    assert (result.returncode, "back to itself" in result.stderr) == (0, warns)


def test_a_mistake_does_not_hide_the_warning_that_explains_it(tmp_path):
    result = check(tmp_path, routes("redirect: $scheme://a.test"))
    assert result.returncode == 2 and "${request.scheme}" in result.stderr


def test_a_server_warns_at_its_start_and_at_a_reload_and_serves_the_file_as_written(launch):
    weft = launch.serve({"routes": [{"respond": {"body": "$host"}}]})
    assert weft.ask(request()).body == b"$host"
    assert weft.log.count("warning: $host") == 1
    assert weft.ask_admin("POST /reload").status == 200
    eventually(lambda: weft.log.count("warning: $host") == 2, "a second warning")
