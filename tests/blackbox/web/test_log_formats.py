"""The access log's own formats, and redaction."""

import base64
import hashlib
import json
import re

import pytest

from support.http1 import request
from support.waiting import eventually
from support.weft import run_weft


@pytest.fixture
def logged(launch, tmp_path):
    """The line that the log has for one request."""
    def run(data, route=None, **settings):
        log = tmp_path / "access.log"
        weft = launch.serve({"access_log": {"to": log, **settings},
                             "routes": [{"name": "r", "respond": {"body": "hi"}, **(route or {})}]})
        weft.ask(data)
        eventually(lambda: log.read_text().endswith("\n"))
        [line] = log.read_text().splitlines()
        return line
    return run


def test_a_format_tells_the_request_and_its_outcome(logged):
    line = logged(request("GET /a?b"), format=(
        "${client.ip} [${time.clf}] ${request.target} ${response.status} ${response.size} "
        "${route.name} ${upstream.name} ${time.duration_ms} ${time.iso} ${time.unix_ms}\n"))
    assert re.fullmatch(r"127\.0\.0\.1 \[\S+ \+0000\] /a\?b 200 2 r - \d+\.\d{3} \S+Z \d{13}", line)


def test_a_request_that_cannot_be_read_has_a_line(logged):
    assert logged(b"nonsense\r\n\r\n", format=(
        "${client.ip} ${request.host} ${query.a} ${cookie.a} ${match.1} ${response.status}"
    )) == "127.0.0.1 - - - - 400"


def test_a_value_forges_no_line_and_no_field(logged):
    line = logged(request("GET /?q=a%0Ab+c|d%22"), format='${query.q}|"${query.q}" end')
    assert line == r'a\x0Ab\x20c\x7Cd\x22|"a\x0Ab c|d\x22" end'


def test_a_json_format_stays_json(logged):
    line = logged(request("GET /?q=%22,%22x%22:%0A%5C%FF"), format=(
        '{"in": "<${query.q}>", "bare": ${query.q}, "none": ${query.z}, "empty": "${query.z}", '
        '"status": ${response.status}, "failed": ${upstream.failed_attempts}}'))
    value = '","x":\n\\ÿ'
    assert json.loads(line) == {"in": f"<{value}>", "bare": value, "none": None, "empty": "",
                                "status": 200, "failed": []}


@pytest.mark.parametrize("form", [
    "json", "combined",
    "${request.target} ${request.query} ${query.key} ${header.Referer} ${header.user-agent} "
    "${header.Cookie} ${cookie.id}"])
def test_secrets_are_redacted_in_every_format(logged, form):
    line = logged(request("GET /?key=s3cret&monkey=seen&k%65y=s3cret&a=1;KEY=s3cret",
                          "Referer: http://a/?key=s3cret&b=seen", "User-Agent: s3cret",
                          "Cookie: a=1; id=s3cret; b=2"),
                  format=form, redact={"query": "key", "headers": "User-Agent", "cookies": "id"})
    assert "s3cret" not in line
    assert "/?key=REDACTED&monkey=seen&k%65y=REDACTED&a=1;KEY=REDACTED" in line
    assert "http://a/?key=REDACTED&b=seen" in line


@pytest.mark.parametrize("form, words", [("json", '"user":"a b"'), ("combined", r" - a\x20b [")])
def test_the_user_is_logged(logged, tmp_path, form, words):
    digest = base64.b64encode(hashlib.sha1(b"pw").digest()).decode()
    (tmp_path / "users").write_text(f"a b:{{SHA}}{digest}\n")
    credentials = f"Authorization: Basic {base64.b64encode(b'a b:pw').decode()}"
    assert words in logged(request("GET /", credentials), {"auth": {"basic": "users"}}, format=form)


@pytest.mark.parametrize("form, body, error", [
    ("jsno", "", 'did you mean "json"'),
    ("$remote_addr $status", "", "has no variable"),
    ("${response.stauts}", "", "did you mean ${response.status}"),
    ("${client.ip}\nx", "", "a format is one line"),
    ('"${client.ip}', "", "never closed"),
    ("json", "${response.status}", "works only in the access log"),
])
def test_mistakes_are_refused(tmp_path, form, body, error):
    (tmp_path / "weft.yaml").write_text(json.dumps({
        "listeners": 8080, "access_log": {"to": "stdout", "format": form},
        "routes": {"respond": {"body": body}}}))
    done = run_weft("check", tmp_path / "weft.yaml")
    assert done.returncode == 2 and error in done.stderr
