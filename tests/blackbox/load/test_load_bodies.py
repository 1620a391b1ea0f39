"""Bodies that are written as data, and files that are too large to hold."""

import email.policy
import json
import os
import random
from urllib.parse import parse_qsl

import pytest

from support.http1 import response
from support.upstream import replies
from support.weft import peak_memory_of, run_weft
from support.workloads import run_workload, write_workload

AWKWARD = 'a&b=c+d %41 "é"\\\r\n--x'
STREAMED_SIZE = (8 << 20) + 12345


@pytest.fixture
def send(upstream, tmp_path):
    def send_op(op, top=""):
        server = upstream(replies())
        (tmp_path / "rows.json").write_text(json.dumps([{"text": AWKWARD, "n": 7, "list": [1]}]))
        run_workload(tmp_path, f"target: {server.url}\ndata: {{row: rows.json}}\n{top}\n"
                               f"ops: {{a: {op}}}", "-n1")
        return server.requests[0]
    return send_op


def parts_of(request):
    head = f"Content-Type: {request.get('Content-Type')}\r\n\r\n".encode()
    message = email.message_from_bytes(head + request.body, policy=email.policy.HTTP)
    assert not message.defects
    return [(part.get_param("name", header="Content-Disposition"), part.get_filename(),
             part.get("Content-Type"), part.get_payload(decode=True))
            for part in message.iter_parts()]


def test_a_form_encodes_names_and_values(send):
    request = send("{form: {'a b&': 'x={{row.text}}', tag: [1, '{{row.n}}'], none: [], e: ''}}")
    assert (request.method, request.get("Content-Type")) == (
        "POST", "application/x-www-form-urlencoded")
    assert parse_qsl(request.body.decode(), keep_blank_values=True) == [
        ("a b&", "x=" + AWKWARD), ("tag", "1"), ("tag", "7"), ("e", "")]


def test_json_keeps_the_types_of_yaml(send):
    request = send("{json: {a: [1, '1', -1.50, +2, .5, 1., 1e3, 0x1F, 12345678901234567890123],"
                   " b: [true, False, 'true', no, ~, 'null', 1.2.3, 1e, !!str 5],"
                   " 'c\"': {}, 4: []}}")
    assert request.body == (
        b'{"a":[1,"1",-1.50,2,0.5,1.0,1e3,31,12345678901234567890123],'
        b'"b":[true,false,"true","no",null,"null","1.2.3","1e","5"],"c\\"":{},"4":[]}')


def test_a_lone_placeholder_keeps_its_type_in_json(send):
    request = send(
        "{json: ['{{row.n}}', '{{row.list}}', '{{row.text}}', '\"{{row.n}}', '{{cycle}}']}")
    assert json.loads(request.body) == [7, [1], AWKWARD, '"7', 0]


@pytest.mark.parametrize("op, shared, sent", [
    ("{json: 1}", "application/vnd.api+json", "application/vnd.api+json"),
    ("{form: {a: b}}", "application/json", "application/x-www-form-urlencoded"),
    ("{json: 1, headers: {content-type: text/plain}}", "application/json", "text/plain"),
    ("{multipart: {a: b}}", "application/json", "multipart/form-data"),
    ("{multipart: {a: b}}", "multipart/mixed; boundary=mine", "multipart/mixed"),
])
def test_a_content_type_for_all_ops_gives_way_to_another_kind_of_body(send, op, shared, sent):
    types = send(op, f"headers: {{Content-Type: '{shared}'}}").values("Content-Type")
    assert [each.partition("; boundary=weft-")[0] for each in types] == [sent]


def test_names_and_values_of_parts_stay_text(send, tmp_path):
    (tmp_path / 'a"{b}.png').write_bytes(photo := bytes(range(256)))
    request = send(r"""{multipart: {"n\"\r\nX: y": '{{row.text}}', photo: {file: 'a"{b}.png'},
        note: {value: hi, filename: '{{row.n}}"{{row.n}}', type: text/csv}}}""")
    assert parts_of(request) == [("n%22%0D%0AX: y", None, None, AWKWARD.encode()),
                                 ("photo", "a%22{b}.png", "image/png", photo),
                                 ("note", "7%227", "text/csv", b"hi")]


def test_a_multipart_body_can_be_sent_inside_another(send, tmp_path):
    (tmp_path / "f").write_bytes(b"first")
    (tmp_path / "f").write_bytes(earlier := send("{multipart: {f: {file: f}}}").body)
    assert [part[3] for part in parts_of(send("{multipart: {f: {file: f}}}"))] == [earlier]


@pytest.mark.parametrize("op, code, says", [
    ("{form: {a: b}, json: 1}", 2, "give either form or json"),
    ("{form: {a: {b: c}}}", 2, "must be a single value"),
    ("{json: {a: '{{nothing}}'}}", 2, "nothing"),
    ("{json: [.inf]}", 2, "cannot be written in JSON"),
    ("{multipart: {a: {type: text/plain}}}", 2, "exactly one of value and file"),
    ("{multipart: {a: {file: missing.png}}}", 2, "missing.png"),
    ('{multipart: {a: {value: b, type: "a\\r\\nb"}}}', 2, "type"),
    ("{json: {zip: 01234}}", 0, "to keep its first zeros"),
    ("{json: '{\"a\": 1}'}", 0, "sent as one JSON string"),
    ("{json: {'{{cycle}}': 1}}", 0, "a name is not a template"),
])
def test_a_mistake_in_a_body_is_told(tmp_path, op, code, says):
    file = write_workload(tmp_path, f"target: a\nops: {{a: {op}}}")
    done = run_weft("load", "-f", file, "--dry-run", 1)
    assert done.returncode == code and says in done.stderr, done.stderr


def test_a_dry_run_names_the_files_of_a_body(tmp_path):
    (tmp_path / "a.png").write_bytes(bytes(100))
    file = write_workload(tmp_path, "{target: a, ops: {a: {multipart: {a: {file: a.png}}}}}")
    assert f"[the 100 bytes of {tmp_path}/a.png]" in run_weft(
        "load", "-f", file, "--dry-run", 1).stdout


@pytest.mark.parametrize("protocol", ["http1", "h2"])
def test_a_large_file_is_sent_again_after_a_redirect_and_a_failure(proxied, tmp_path, protocol):
    (tmp_path / "big").write_bytes(content := random.randbytes(STREAMED_SIZE))
    answers = [response(307, "Location: /b"), response(503), response(200)]

    def script(connection, request):
        connection.read_body(request)
        connection.send(answers.pop(0))
    proxy, server = proxied(script)
    run_workload(tmp_path, f"""
        target: 127.0.0.1:{proxy.port}
        protocol: {protocol}
        ops: {{a: {{body_file: big, redirects: 1, retries: {{attempts: 2, backoff: 1ms}}}}}}
        """, "-n1")
    assert [request.body == content for request in server.requests] == [True] * 3


@pytest.mark.parametrize("body, protocol", [("body_file: big", "http1"),
                                            ("multipart: {a: {file: big}}", "h2")])
def test_a_large_file_is_not_held_in_memory(launch, tmp_path, monkeypatch, body, protocol):
    # AddressSanitizer would hold on to all that was freed.
    monkeypatch.setenv("ASAN_OPTIONS", os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1")
    file = write_workload(tmp_path, f"""
        target: 127.0.0.1:{launch.command("origin").port}
        protocol: {protocol}
        ops: {{a: {{{body}}}}}
        thresholds: [failed == 0]""")

    def peak_with(size):
        with open(tmp_path / "big", "wb") as big:
            big.truncate(size)
        return peak_memory_of("load", "-f", file, "-n2", "-c2", "--workers", 1)
    assert peak_with(96 << 20) - peak_with(1) < 32 << 20


def test_a_redirect_may_overtake_the_upload(upstream, tmp_path):
    (big := tmp_path / "big").write_bytes(content := random.randbytes(STREAMED_SIZE))

    def script(connection, request):
        if request.target == "/":
            connection.send(response(307, "Location: /b", "Connection: close"))
            connection.read_until_closed()
            connection.close()
        else:
            replies()(connection, request)
    server = upstream(script)
    assert run_weft("load", server.url, "--body-file", big, "-L", "-n1").returncode == 0
    assert server.requests[1].body == content


def test_a_file_that_shrinks_during_a_run_is_named(upstream, tmp_path):
    (big := tmp_path / "big").write_bytes(bytes(STREAMED_SIZE))

    def script(connection, request):
        connection.read_body(request)
        os.truncate(big, 1 << 20)
        connection.send(response())
    done = run_weft("load", upstream(script).url, "--body-file", big, "-n2", "-c1", "--json", "-")
    assert json.loads(done.stdout)["errors"] == {"body_file": 1}
