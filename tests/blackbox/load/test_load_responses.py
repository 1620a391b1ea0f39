"""How ops read bodies, and what they say of a response that they cannot use."""

import concurrent.futures
import gzip
import json
import subprocess
import zlib

import grpc
import pytest

from support.http1 import chunk, head, last_chunk, response
from support.upstream import replies
from support.weft import run_weft

CAPTURE = {"get": {"path": "/", "capture": {"id": {"json": "/id"}}}, "use": "/{{id}}"}


@pytest.fixture
def run(tmp_path):
    """One stanza of the ops. Gives the result."""
    def run_workload(url, ops, env=None, **keys):
        workload = {"target": url, "ops": ops, "phases": {"cycles": len(ops), "concurrency": 1}}
        (file := tmp_path / "workload.yaml").write_text(json.dumps(workload | keys))
        done = run_weft("load", "--json", "-", "-f", file, env=env)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)
    return run_workload


def details(part):
    if isinstance(part, dict):
        return {part.get("detail")} - {None} | details(list(part.values()))
    return set().union(*map(details, part)) if isinstance(part, list) else set()


def through(*command):
    return lambda data: subprocess.run(command, input=data, capture_output=True, check=True).stdout


def in_halves(encode):
    return lambda data: encode(data[:5]) + encode(data[5:])


BROTLI, ZSTD = through("brotli", "-q", "1"), through("zstd")
CODINGS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": BROTLI, "zstd": ZSTD}


def encoded(coding, body):
    return replies(response(200, f"Content-Encoding: {coding}", body=body))


@pytest.mark.parametrize("coding, encode", [
    *CODINGS.items(),
    ("X-GZIP", in_halves(gzip.compress)),
    ("zstd", in_halves(ZSTD)),
    ("deflate", lambda data: zlib.compress(data)[2:-4]),
    ("identity", bytes),
    ("gzip, br\r\nContent-Encoding: zstd", lambda data: ZSTD(BROTLI(gzip.compress(data)))),
])
def test_a_compressed_body_is_decoded(upstream, run, coding, encode):
    body = encode(json.dumps({"first": list(range(50000)), "id": 7}).encode())
    server = upstream(encoded(coding, body))
    result = run(server.url, CAPTURE)
    assert server.requests[1].target == "/7"
    assert result["bytes"]["body_received"] == 2 * len(body)


@pytest.mark.parametrize("coding", CODINGS)
def test_a_body_may_decode_to_the_limit_and_no_further(upstream, run, coding):
    def outcome(size):
        server = upstream(encoded(coding, CODINGS[coding](b"end".rjust(size))))
        return details(run(server.url, {"get": {"verify": {"body": "end"}}}))
    assert outcome(16 << 20) == set()
    assert outcome((16 << 20) + 1) == {f"the {coding} body decodes to more than 16 MiB"}


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("spoil, says", [
    (lambda body: body[:-3], "cut short"), (lambda body: body + b"more than that", "corrupt")])
def test_a_spoilt_body_fails_its_op(upstream, run, coding, spoil, says):
    result = run(upstream(encoded(coding, spoil(CODINGS[coding](b'{"id": 7}')))).url, CAPTURE)
    assert result["errors"] == {"verify": 1} and f"the {coding} body is {says}" in details(result)


def test_an_unknown_coding_fails_only_an_op_that_looks_into_the_body(upstream, run):
    result = run(upstream(encoded("compress", b"x")).url, {
        "plain": "/", "head": {"verify": {"header": {"Content-Encoding": "compress"}}},
        "body": {"verify": {"body": "x"}}})
    assert result["ops"]["ok"] == 2 and "Content-Encoding is compress" in details(result).pop()


def test_captured_numbers_keep_their_digits(upstream, run):
    server = upstream(replies(response(body='{"id": [1234567, 18000000000000000077, 19.90]}')))
    run(server.url, CAPTURE | {"use": "/{{id | raw}}"})
    assert server.requests[1].target == "/[1234567,18000000000000000077,19.90]"


def test_json_may_be_deep_and_the_last_of_two_members_counts(upstream, run):
    deep = "[" * 100000 + "]" * 100000
    server = upstream(replies(response(body=f'{{"id": 1, "deep": {deep}, "id": 2}}')))
    ops = CAPTURE | {"whole": {"verify": {"json": {"/deep": {"contains": "[[]]"}}}}}
    assert run(server.url, ops)["ops"]["ok"] == 3 and server.requests[1].target == "/2"


@pytest.mark.parametrize("answer, source, why", [
    (response(body="{}"), {"json": "/id"}, "the JSON value at /id is missing"),
    (response(body='{"id": null}'), {"json": "/id"}, "the JSON value at /id is null"),
    (response(body="<html>"), {"json": "/id"},
     "the JSON value at /id is missing, as the body is not JSON"),
    (response(body=""), {"json": "/id"}, "the JSON value at /id is missing, as the body is empty"),
    (response(), {"header": "X-Id"}, "the header X-Id is missing"),
    (response(), {"regex": "id=(.)"}, "its regex does not match the body"),
    (response(503), {"json": "/id"}, "no op that captures it had succeeded"),
])
def test_a_skipped_op_says_why_its_capture_is_missing(upstream, run, answer, source, why):
    result = run(upstream(replies(answer)).url, CAPTURE | {"get": {"capture": {"id": source}}})
    assert f'\\"id\\" was not captured: {why}' in json.dumps(result["warnings"])


@pytest.mark.parametrize("verify, detail", [
    ({"status": [201, "3xx"]}, "the status: expected 201 or 300-399, got 200"),
    ({"header": {"ETag": {}}}, "the header ETag is missing"),
    ({"header": {"X-A": {"regex": "^b"}}}, 'the header X-A: expected to match "^b", got "a"'),
    ({"json": {"/name": "cycle {{cycle}}"}},
     'the JSON value at /name: expected "cycle 0", got "\\x1b[0m"'),
    ({"json": {"/code": 0}}, 'the JSON value at /code: expected "0", got "7"'),
    ({"json": {"/long": {"contains": "e"}}},
     f'the JSON value at /long: expected to contain "e", got "{"€" * 33}"... (3000 bytes)'),
])
def test_a_failed_check_says_what_it_expected_and_got(upstream, run, verify, detail):
    body = json.dumps({"name": "\x1b[0m", "code": 7, "long": "€" * 1000})
    server = upstream(replies(response(200, "X-A: a", body=body)))
    assert details(run(server.url, {"get": {"verify": verify}})) == {detail}


@pytest.mark.parametrize("body, verify", [
    ("", {"header": {"Set-Cookie": "hush0"}}),
    ('{"token": "hush0"}', {"json": {"/token": "x"}}),
    ('{"user": {"password": "hush0"}}', {"json": {"/user": "x"}}),
    ('{"access_token": "hush0"}', {"json": {"/absent": {}}}),
    ('{"a": "Bearer hush0"}', {"json": {"/a": "x"}}),
    ("sid=hush0&a=1", {"body": "x"}),
    ("hush1 hush2 hush3 hush4 hush5 hush6 hush7", {"body": "x"}),
    ("." * 92 + "hush4" + "4" * 500, {"body": "x"}),
    ("", {"body": "{{secret}} {{t.password}} ${HIDDEN} {{mine}}"}),
])
def test_no_detail_holds_a_credential(upstream, run, tmp_path, body, verify):
    (tmp_path / "rows").write_text("password\nhush5\n")
    server = upstream(replies(response(200, "Set-Cookie: a=hush1", "X-Token: hush2", body=body)))
    ops = {"login": {"capture": {"mine": {"header": "X-Token"}}},
           "get": {"path": "/?key=hush7", "headers": {"Authorization": "Bearer hush3"},
                   "body": "${HIDDEN}",
                   "verify": verify}}
    result = run(server.url, ops, {"HIDDEN": "hush6"}, params={"secret": "hush4"},
                 data={"t": "rows"})
    (detail,) = details(result)
    assert "REDACTED" in detail and "hush" not in detail


@pytest.mark.parametrize("op, column, kind", [
    ("capture: {id: {json: '/{{cycle}}'}}", 32, "a JSON Pointer"),
    ("verify: {json: {'/{{cycle}}': 1}}", 27, "a JSON Pointer"),
    ("verify: {body: {regex: '{{cycle}}'}}", 34, "a regex"),
])
def test_a_placeholder_where_none_is_filled_in_gets_a_warning(tmp_path, op, column, kind):
    (tmp_path / "w.yaml").write_text(f"target: http://127.0.0.1:1\nops: {{a: {{{op}}}}}")
    done = run_weft("check", "w.yaml", cwd=tmp_path)
    assert done.returncode == 0
    assert done.stderr.startswith(f"w.yaml:2:{column}: warning: {kind} is not a template")


@pytest.fixture(scope="module")
def grpc_url():
    def fail_late(_, context):
        yield b"first"
        context.abort(grpc.StatusCode.UNAVAILABLE, "later")

    server = grpc.server(concurrent.futures.ThreadPoolExecutor(2))
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("test", {
        "works": grpc.unary_unary_rpc_method_handler(lambda message, _: b"yes"),
        "early": grpc.unary_unary_rpc_method_handler(
            lambda _, context: context.abort(grpc.StatusCode.NOT_FOUND, "none: 100%")),
        "late": grpc.unary_stream_rpc_method_handler(fail_late),
    })])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"http://127.0.0.1:{port}/test/"
    server.stop(0).wait()


@pytest.fixture
def call_grpc(grpc_url, tmp_path):
    (message := tmp_path / "message").write_bytes(bytes(5))

    def call(method, *words):
        return json.loads(run_weft(
            "load", grpc_url + method, "--h2", "-n1", "--json", "-", "-H", "TE: trailers", "-H",
            "Content-Type: application/grpc", *(words or ["--body-file", message])).stdout)
    return call


@pytest.mark.parametrize("method, failures", [
    ("works", set()), ("early", {'NOT_FOUND (5): "none: 100%"'}),
    ("late", {'UNAVAILABLE (14): "later"'})])
def test_a_grpc_failure_under_status_200_fails_its_op(call_grpc, method, failures):
    result = call_grpc(method)
    assert result["status"] == {"200": 1} and details(result) == failures
    assert result["errors"] == ({"grpc": 1} if failures else {})


def test_an_op_may_expect_a_grpc_failure(call_grpc, tmp_path):
    def op(path, **verify):
        return {"path": path, "body_file": "message", "verify": verify}
    ops = {"a": op("early", header={"grpc-status": 5}), "b": op("late", header={"grpc-status": 14}),
           "c": op("late", body="first")}
    (file := tmp_path / "w.yaml").write_text(json.dumps({"ops": ops}))
    result = call_grpc("", "-f", file, "-n3")
    assert (result["ops"]["ok"], result["errors"]) == (2, {"grpc": 1})


def test_a_grpc_response_must_end_with_a_status(upstream, run):
    server = upstream(replies(head("HTTP/1.1 200 OK", "Content-Type: application/grpc",
                                   "Transfer-Encoding: chunked") + chunk(bytes(5)) + last_chunk()))
    result = run(server.url, {"call": {"headers": {"Content-Type": "application/grpc"}}})
    assert details(result) == {"the response ended with no grpc-status"}
