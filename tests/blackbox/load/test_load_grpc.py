"""gRPC ops against grpcio. Python's protobuf is the judge of what is encoded and decoded."""

import json
import re

import grpc
import pytest
from google.protobuf import json_format

from support.grpc_shop import PROTO, Shop, Types, compile_proto
from support.http1 import response
from support.upstream import replies
from support.weft import run_weft
from support.workloads import run_workload, write_workload

GRPC, OK = "Content-Type: application/grpc", "grpc-status: 0"


@pytest.fixture(scope="module")
def descriptors(tmp_path_factory):
    return compile_proto(PROTO, tmp_path_factory.mktemp("proto") / "shop.pb", "--include_imports")


@pytest.fixture
def shop(descriptors, tmp_path):
    (tmp_path / "shop.pb").write_bytes(descriptors.read_bytes())
    shop = Shop(Types(descriptors))
    yield shop
    shop.stop()


def call(method, message="{}", more=""):
    return f"grpc: {{method: shop.Items/{method}, descriptors: shop.pb, message: {message}{more}}}"


@pytest.fixture
def load(shop, tmp_path):
    def run(text, *flags, url=shop.url, code=0):
        return run_workload(tmp_path, f"target: {url}\n{text}", "-t1", "-c1", *flags, code=code)
    return run


@pytest.fixture
def show(shop, tmp_path):
    def run(text, *flags):
        done = run_weft("load", "-f", write_workload(tmp_path, text), shop.url, *flags)
        assert done.returncode in (0, 1), done.stderr
        return done.stdout
    return run


def answers_in(trace):
    return [json.loads(line) for line in re.findall(r"^< (\{.*)", trace, re.M)]


EVERYTHING = {
    "aDouble": 0.1, "aFloat": 1.5e30, "anInt32": -2**31, "anInt64": str(-2**63),
    "aUint32": 2**32 - 1, "aUint64": str(2**64 - 1), "aSint32": -2**31, "aSint64": str(2**63 - 1),
    "aFixed32": 2**32 - 1, "aFixed64": str(2**64 - 1), "anSfixed32": -7, "anSfixed64": "-8",
    "aBool": True, "aString": 'é "\n', "someBytes": "AP8+/w==", "colour": "BELOW",
    "item": {"id": "1", "tags": ["a", ""]},
    "inner": {"aDouble": "-Infinity", "number": 0, "anything": None, "lasts": "0s", "item": {}},
    "numbers": [0, -1, 300], "unpacked": [0.1, 0], "colours": ["RED", "NONE", 9],
    "items": [{}, {"displayName": "x" * 300}], "counts": {"": 0, "b": 2},
    "byId": {"-5": {"soldOut": True}}, "byFlag": {"false": "no"}, "word": "", "maybe": 0,
    "other": "r", "at": "1969-12-31T23:59:59.250Z", "lasts": "-0.000001s", "mask": "aBool,item.id",
    "extra": {"a": [1, "2", None, True, {"b": {}}], "c": []}, "anything": 2.5,
    "packed": [{"@type": "type.googleapis.com/shop.Item", "id": "3"},
               {"@type": "type.googleapis.com/google.protobuf.Duration", "value": "3s"}],
    "wrapped": "0", "note": "n",
}


def parse(shop, fields):
    return json_format.ParseDict(fields, shop.types["shop.Everything"](),
                                 descriptor_pool=shop.types.pool)


def sent(shop, index=0, name="shop.Everything"):
    return shop.types[name].FromString(shop.calls[index][0])


def test_every_kind_of_field_is_encoded_and_decoded(shop, show):
    expected = parse(shop, EVERYTHING)
    shop.answer = expected.SerializeToString()
    message = json.dumps(EVERYTHING, ensure_ascii=False)
    [answer] = answers_in(show(f"ops: {{echo: {{{call('Echo', message)}}}}}", "--trace=1"))
    # Protobuf in pure Python cannot compare an Any whose type is not in its default pool.
    seen = [json_format.MessageToDict(each, descriptor_pool=shop.types.pool)
            for each in (sent(shop), expected, parse(shop, answer))]
    assert seen[0] == seen[1] == seen[2]
    for name in EVERYTHING.keys() - {"item", "inner", "items", "byId", "packed"}:
        assert answer[name] == EVERYTHING[name]
    assert answer["item"] == {"id": "1", "displayName": "", "price": 0, "tags": ["a", ""],
                              "soldOut": False}


def test_the_type_of_a_field_decides_what_a_scalar_means(shop, load):
    load("ops: {echo: {%s}}" % call("Echo", """{a_string: 007, an_int32: 0x1f, an_int64: 1e3,
        a_uint64: 18446744073709551615, a_float: .inf, a_bool: True, colour: 1, some_bytes: _-8,
        renamed: 1.10, at: 2030-01-31T14:00:00+02:00, item: ~, extra: {a: 1, b: '1', c: x}}"""),
         "-n1")
    assert sent(shop) == parse(shop, {
        "aString": "007", "anInt32": 31, "anInt64": 1000, "aUint64": str(2**64 - 1),
        "aFloat": "Infinity", "aBool": True, "colour": "RED", "someBytes": "/+8=", "other": "1.10",
        "at": "2030-01-31T12:00:00Z", "extra": {"a": 1, "b": "1", "c": "x"}})


def test_fields_that_come_twice_or_out_of_order_are_merged(shop, show):
    parts = [{"word": "a", "item": {"id": 1}, "numbers": [1]}, {"anInt32": 1},
             {"number": 2, "item": {"price": 2}, "numbers": [2], "anInt32": 3}]
    unknown, unpacked = b"\xf8\x07\x01", b"\x98\x01\x06"
    shop.answer = b"".join(parse(shop, part).SerializeToString() for part in parts)
    shop.answer += unknown + unpacked
    [answer] = answers_in(show(f"ops: {{echo: {{{call('Echo')}}}}}", "--trace=1"))
    assert parse(shop, answer) == parse(shop, {
        "number": 2, "item": {"id": 1, "price": 2}, "numbers": [1, 2, 3], "anInt32": 3})


def test_proto2_has_groups_and_required_fields(shop, show, tmp_path):
    (source := tmp_path / "old.proto").write_text("""syntax = "proto2"; package shop;
        message Old { required int32 id = 1; repeated group Part = 2 { optional string name = 3; }
                      optional int32 absent = 4 [default = 5]; }
        service Items { rpc Echo(Old) returns (Old); }""")
    old = Types(compile_proto(source, tmp_path / "shop.pb"))["shop.Old"]
    trace = show("ops: {echo: {%s}}" % call("Echo", "{id: 0, part: [{name: a}, {}]}"), "--trace=1")
    assert shop.calls[0][0] == old(id=0, part=[{"name": "a"}, {}]).SerializeToString()
    assert answers_in(trace) == [{"id": 0, "part": [{"name": "a"}, {}]}]
    assert "shop.Old needs the field id" in mistakes(tmp_path, f"  echo: {{{call('Echo')}}}")


@pytest.mark.parametrize("proxied", [False, True])
def test_a_flow_passes_fields_from_call_to_call(shop, load, launch, proxied):
    url = launch.proxy(shop.address, upstream={"protocol": "h2"}).url if proxied else shop.url
    result = load("""headers: {x-all: shared}
timeout: 100s
ops:
  get:
    %s
    verify: {json: {/display_name: {contains: item}, /soldOut: false}, header: {served-by: shop}}
    capture: {id: {json: /id}, tags: {json: /tags}, whole: {json: ""}}
    measure: {price: {json: /price}}
  list:
    %s
    verify: {json: {/id: "{{id + 1}}"}}
    capture: {ids: {json: /id, pick: all}}
  echo:
    %s
thresholds: [list.first_event.max > 0]""" % (
        call("Get", '{id: "{{cycle + 5}}"}', ', metadata: {x-cycle: "{{cycle}}", x-bin: AP8=}'),
        call("List", '{id: "{{id}}", count: 3}'),
        call("Echo", '{item: "{{whole}}", numbers: "{{ids}}", a_string: "{{tags}}"}')),
        "-n6", url=url)
    assert result["ops"]["ok"] == 6 and result["status"] == {"grpc_ok": 6}
    assert sent(shop, 5) == parse(shop, {
        "item": {"id": 8, "displayName": "item 8", "price": 4, "tags": ["new", "red"]},
        "numbers": [8, 9, 10], "aString": '["new","red"]'})
    _, metadata, seconds_left = shop.calls[3]
    assert {"x-all": "shared", "x-cycle": "3", "x-bin": b"\0\xff"}.items() <= metadata.items()
    assert 0 < seconds_left < 102


def test_statuses_are_error_classes(load):
    result = load("ops:\n" + "".join(f"  {name}: {{{op}}}\n" for name, op in {
        "gone": call("Get", "{fail: NOT_FOUND}"),
        "late": call("List", "{count: 2, fail: DATA_LOSS}"),
        "early": call("Get", "{fail: DEADLINE_EXCEEDED}"),
        "none": call("Ping"),
        "allowed": call("Get", "{fail: ABORTED}", ", status: [OK, ABORTED]"),
        "unwanted": call("Get", more=", status: ABORTED"),
        "wrong": call("Get") + ", verify: {json: {/id: 1}}",
        "unsent": call("Get", '{id: "x{{cycle}}"}'),
    }.items()), "-n8")
    assert result["errors"] == {"grpc_not_found": 1, "grpc_data_loss": 1, "grpc_unimplemented": 1,
                                "grpc_deadline_exceeded": 1, "verify": 2, "template": 1}
    assert "100% gone" in json.dumps(result) and "id: expected a whole number" in json.dumps(result)


def test_a_status_can_be_retried_and_seen_by_conditions(shop, load):
    load("errors: ['grpc_aborted: retry']\nops:\n  a: {%s, retries: {attempts: 2, backoff: 1ms}}\n"
         "  b: {%s, if: status == 409}" % (call("Get", "{fail: ABORTED}"), call("Get", "{id: 2}")),
         "-n2")
    assert [sent(shop, index, "shop.Query").id for index in range(len(shop.calls))] == [0, 0, 2]


@pytest.mark.parametrize("method", ["Get", "List"])
def test_a_call_that_hangs_times_out(load, method):
    result = load("ops: {a: {%s, timeout: 300ms}}" % call(method, "{count: 1, hangs: true}"), "-n1",
                  code=1)
    # On a busy machine grpcio's cached clock may run out first.
    assert result["errors"] in ({"timeout": 1}, {"grpc_deadline_exceeded": 1})


def test_calls_share_a_connection_with_tls(shop, load, launch, authority):
    weft = launch.proxy(shop.address, upstream={"protocol": "h2"},
                        listener={"tls": {"certificates": [authority.localhost.config]}})
    op = call("Get", "{id: '{{cycle}}'}") + ", verify: {json: {/id: '{{cycle}}'}}"
    result = load("ops: {a: {%s}}" % op, "-n40", "--streams=8", "--cacert", authority.cert,
                  url=f"https://127.0.0.1:{weft.port}")
    assert result["ops"]["ok"] == 40, result["errors"]


def test_an_answer_that_nests_too_deeply_is_refused(shop, load):
    shop.answer = b""
    for _ in range(64):
        size = len(shop.answer)
        shop.answer = b"\x92\x01" + bytes([size & 127 | 128, size >> 7]) + shop.answer
    result = load("ops: {a: {%s, verify: {body: inner}}}" % call("Echo"), "-n1", code=1)
    assert result["errors"] == {"too_large": 1}


def test_credentials_stay_out_of_a_result(load):
    result = load("ops: {a: {%s}}" % call("Get", more=", metadata: {x-api-key: hunter22}"), "-n1")
    assert "hunter" not in json.dumps(result)


def test_only_an_answer_that_is_looked_into_is_decoded(shop, load):
    shop.answer = b"\xff\xff"
    echo = call("Echo")
    result = load("ops: {a: {%s}, b: {%s, verify: {json: {/word: x}}}}" % (echo, echo), "-n2")
    assert result["ops"]["ok"] == 1 and "no valid shop.Everything" in json.dumps(result)


def test_large_and_compressed_messages(shop, load):
    squeezing = Shop(shop.types, compression=grpc.Compression.Gzip)
    op = call("Echo", '{word: "end", a_string: "%s"}' % ("ab" * 150_000),
              ", metadata: {grpc-accept-encoding: gzip}")
    try:
        results = [load("ops: {a: {%s, verify: {json: {/word: end}}}}" % op, "-n2", url=server.url)
                   for server in (shop, squeezing)]
    finally:
        squeezing.stop()
    assert [result["ops"]["ok"] for result in results] == [2, 2]
    assert results[1]["bytes"]["body_received"] < 100_000 < results[0]["bytes"]["body_received"]


@pytest.mark.parametrize("answer, kind, words", [
    (response(200, body="hello"), "protocol", "not gRPC"),
    (response(503), "status_503", ""),
    (response(200, GRPC, body=bytes(5)), "protocol", "no grpc-status"),
    (response(200, GRPC, "grpc-status: x"), "protocol", "not a number"),
    (response(200, GRPC, OK, body=""), "protocol", "no message"),
    (response(200, GRPC, OK, body=bytes(10)), "protocol", "more than one message"),
    (response(200, GRPC, OK, body=b"\0\0\0\0\x09a"), "protocol", "ends inside a message"),
    (response(200, GRPC, OK, body="hello"), "protocol", "not made of gRPC messages"),
    (response(200, GRPC, OK, body=b"\0\x7f\0\0\0"), "too_large", "too large"),
], ids=range(9))
def test_an_answer_that_breaks_the_protocol(launch, upstream, load, answer, kind, words):
    weft = launch.proxy(upstream(replies(answer)).address)
    result = load("ops: {a: {%s, verify: {body: id}}}" % call("Get"), "-n1", url=weft.url, code=1)
    assert result["errors"] == {kind: 1} and words in json.dumps(result)


def test_only_the_targets_of_grpc_ops_speak_http2(shop, load, upstream):
    server = upstream(replies())
    result = load("targets: {web: %s}\nops: {page: {target: web, path: /}, get: {%s}}"
                  % (server.url, call("Get")), "-n2")
    assert result["ops"]["ok"] == 2 and len(server.requests) == len(shop.calls) == 1


def test_a_dry_run_shows_calls_and_sends_none(shop, show):
    shown = show("ops:\n  a: {%s, capture: {id: {json: /id}}}\n  b: {%s}" % (
        call("Get", '{id: "{{cycle + 7}}"}'), call("List", '{id: "{{id}}", fail: "{{id}}"}')),
        "--dry-run=2")
    assert f"gRPC {shop.address}/shop.Items/Get" in shown and '{"id":"7",' in shown
    assert "# A dry run has no value for {{id}}" in shown and '"fail":"{{id}}"' in shown
    assert not shop.calls


def test_shards_merge(shop, load, tmp_path):
    text = "ops: {get: {%s}, list: {%s}}" % (call("Get", "{fail: NOT_FOUND}"),
                                             call("List", '{id: "{{cycle}}", count: 2}'))
    files = [tmp_path / f"{shard}.json" for shard in range(2)]
    for shard, file in enumerate(files):
        file.write_text(json.dumps(load(text, "-n8", "-c2", f"--shard={shard}/2", "--seed=1",
                                        code=int(shard == 0))))
    merged = json.loads(run_weft("report", "--json=-", *files).stdout)
    assert merged["status"] == {"grpc_ok": 4, "grpc_not_found": 4} and len(shop.calls) == 8


def test_runs_compare(load, tmp_path):
    files = [tmp_path / f"{run}.json" for run in range(6)]
    for file in files:
        file.write_text(json.dumps(load("ops: {list: {%s}}" % call("List", "{count: 2}"), "-n2")))
    done = run_weft("compare", *files[:3], "--vs", *files[3:])
    assert done.returncode in (0, 1) and "p50" in done.stdout, done.stderr


def mistakes(folder, ops):
    done = run_weft("check", write_workload(folder, f"target: http://127.0.0.1:1\nops:\n{ops}"))
    assert done.returncode == 2, done.stdout
    return done.stderr


def test_check_gives_the_place_of_each_mistake(descriptors, tmp_path):
    """Each line has a ^ before its mistake."""
    cases = {
        call("Get", "{^cuont: 1}"): 'shop.Query has no field "cuont"; did you mean "count"?',
        call("Get", "{count: ^2147483648}"): "a whole number that fits an int32, got",
        call("Get", '{id: "{{cycle}}", count: ^1.5}'): "count: expected a whole number",
        call("Get", "^[1]"): "message: expected a map of fields, got a list",
        call("Get", '{id: ^"{{nothing}}"}'): "nothing",
        call("Echo", "{a_uint32: ^-1}"): "fits a uint32",
        call("Echo", "{a_float: ^1e39}"): "fits a float",
        call("Echo", "{a_bool: ^1}"): "true or false",
        call("Echo", "{colour: ^REDD}"): 'did you mean "RED"?',
        call("Echo", "{some_bytes: ^a b}"): "base64",
        call("Echo", "{items: [{tags: ^a}]}"): "tags: expected a list",
        call("Echo", "{by_id: {x: ^{}}}"): "by_id: expected a whole number",
        call("Echo", "{word: a, ^number: 1}"): "give either word or number",
        call("Echo", "{a_bool: true, ^aBool: true}"): "a_bool is given twice",
        call("Echo", "{at: ^2030-02-30T00:00:00Z}"): "a time such as",
        call("Echo", "{lasts: ^5m}"): "such as 1.5s",
        call("Echo", "{packed: [{'@type': ^x/shop.Nothing}]}"): "a message in the descriptors",
        call("Get") + ", capture: {a: {json: ^/nmae}}": 'shop.Item has no field "nmae"',
        call("Get") + ", verify: {json: {^/tags/a: x}}": "tags is a list",
        call("Get") + ", verify: {status: ^200}": "grpc.status",
        call("Get") + ", body: ^x": "body has no effect beside grpc",
        call("Gte").replace("shop.Items", "^shop.Items"): 'did you mean "shop.Items/Get"?',
        call("Upload").replace("shop.Items", "^shop.Items"): "takes a stream of requests",
    }
    (tmp_path / "shop.pb").write_bytes(descriptors.read_bytes())
    lines = [f"  op{index}: {{{case}}}" for index, case in enumerate(cases)]
    said = mistakes(tmp_path, "\n".join(lines).replace("^", ""))
    for number, (line, words) in enumerate(zip(lines, cases.values()), 3):
        place = f":{number}:{line.index('^') + 1}: "
        assert re.search(f"{place}.*{re.escape(words)}", said), (line, said)


def test_a_bad_descriptor_set_is_told_by_its_cause(descriptors, tmp_path):
    (tmp_path / "part.proto").write_text('syntax = "proto3"; message Part {}')
    (whole := tmp_path / "whole.proto").write_text(
        'syntax = "proto3"; import "part.proto"; message Whole { Part part = 1; }')
    for data, words in ((b"", "describes no files"), (PROTO.read_bytes(), "is text"),
                        (descriptors.read_bytes()[:-9], r"at byte \d+, the data is damaged"),
                        (compile_proto(whole, tmp_path / "whole.pb").read_bytes(),
                         "Whole uses Part.*--include_imports")):
        (tmp_path / "shop.pb").write_bytes(data)
        assert re.search(rf"yaml:3:\d+: .*{words}", mistakes(tmp_path, f"  a: {{{call('Get')}}}"))


def test_the_well_known_types_need_no_imports(shop, load, tmp_path):
    compile_proto(PROTO, tmp_path / "shop.pb")
    load("ops: {a: {%s}}" % call("Echo", "{lasts: 2s}"), "-n1")
    assert sent(shop).lasts.seconds == 2
