"""Spans, their export, and the trace ids in logs and metrics."""

import json
import re
import time

import pytest

from support.http1 import request, response
from support.lifecycle import reload
from support.otlp import Collector
from support.ports import free_port
from support.tools import curl
from support.upstream import replies, stalls
from support.waiting import eventually
from support.weft import run_weft

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
SAMPLED = f"traceparent: 00-{TRACE}-{PARENT}-01"
SOON, NEVER = {"OTEL_BSP_SCHEDULE_DELAY": "5"}, {"OTEL_BSP_SCHEDULE_DELAY": "3600000"}
DROPPED = "weft_trace_spans_dropped_total"


@pytest.fixture
def collector(upstream):
    script = Collector()
    script.url = upstream(script).url
    return script


@pytest.fixture
def traced(launch, collector):
    def start(*servers, route=None, app=None, tracing=None, env=SOON, **config):
        return launch.serve({
            "tracing": {"to": collector.url, **(tracing or {})},
            "upstreams": {"app": {"servers": servers, **(app or {})}} if servers else {},
            "routes": [{"name": "all", **({"proxy": "app"} if servers else {"origin": True}),
                        **(route or {})}], **config}, env=env)
    return start


def tells_context(connection, asked):
    connection.send(response(body=json.dumps(
        [asked.values("traceparent"), asked.values("tracestate")])))


def test_a_request_and_its_attempt_continue_the_clients_trace(traced, upstream, collector):
    server = upstream(tells_context)
    weft, began = traced(server.address), time.time_ns()
    answer = weft.ask(request("GET /a?b=c", SAMPLED, "tracestate: a=1", "tracestate: b=2",
                              "User-Agent: test", host="shop.test:81"))
    root, attempt = collector.trace("/a")
    assert json.loads(answer.body) == [[f"00-{TRACE}-{attempt.id}-01"], ["a=1", "b=2"]]
    assert (root.trace_id, root.parent_id, root.name) == (TRACE, PARENT, "GET all")
    assert (attempt.trace_id, attempt.kind, attempt.name) == (TRACE, "CLIENT", "GET")
    assert root.message.trace_state == "a=1,b=2" and not root.is_error
    assert root.attributes.items() >= {
        "http.request.method": "GET", "url.query": "b=c", "url.scheme": "http",
        "server.address": "shop.test", "server.port": 81, "client.address": "127.0.0.1",
        "network.protocol.version": "1.1", "user_agent.original": "test", "http.route": "all",
        "http.response.status_code": 200}.items()
    assert attempt.attributes.items() >= {
        "url.full": f"http://{server.address}/a?b=c", "server.address": "127.0.0.1",
        "http.response.status_code": 200, "weft.upstream": "app"}.items()
    assert (began - 10**9 < root.message.start_time_unix_nano
            <= attempt.message.start_time_unix_nano <= attempt.message.end_time_unix_nano
            <= root.message.end_time_unix_nano < time.time_ns() + 10**9)
    assert root.resource["service.name"] == "weft"
    post = collector.posts[0]
    assert (post.target, post.get("Content-Type")) == ("/v1/traces", "application/x-protobuf")
    weft.await_metric("weft_trace_spans_exported_total", 2)


def test_only_a_valid_traceparent_is_continued(traced, upstream):
    weft = traced(upstream(tells_context).address)

    def sent_on(*values):
        fields = [f"TraceParent: {value}" for value in values]
        (parent,), state = json.loads(weft.ask(request("GET /", *fields, "tracestate: a=1")).body)
        assert re.fullmatch(r"00-[0-9a-f]{32}-[0-9a-f]{16}-0[0-3]", parent)
        assert bool(state) == (TRACE in parent)
        return parent[-2:] if TRACE in parent else "new"
    ids = f"{TRACE}-{PARENT}"
    assert [sent_on(each) for each in (f"00-{ids}-00", f"00-{ids}-ff", f"cc-{ids}-01-more")] == [
        "00", "03", "01"]
    for bad in ("", f"ff-{ids}-01", f"00-{ids}-01-", f"00-{ids.upper()}-01", f"00-{ids}-1",
                f"cc-{ids}-01.more", f"00-{'0' * 32}-{PARENT}-01", f"00-{TRACE}-{'0' * 16}-01"):
        assert sent_on(bad) == "new", bad
    assert sent_on() == sent_on(f"00-{ids}-01", f"00-{ids}-01") == "new"


def test_a_rule_can_keep_the_trace_from_an_upstream(traced, upstream):
    weft = traced(upstream(tells_context).address,
                  route={"headers": {"request": {"remove": ["traceparent"]}}})
    assert json.loads(weft.ask(request("GET /", SAMPLED)).body) == [[], []]


def test_each_retry_has_a_span(traced, collector):
    weft = traced(f"127.0.0.1:{free_port()}", tracing={"sample": 0},
                  route={"retries": {"attempts": 2, "backoff": "1ms"}})
    error = weft.ask().proxy_error
    root, first, second = spans = collector.trace()
    assert [(span.is_error, span.attributes["error.type"]) for span in spans] == [(True, error)] * 3
    assert first.id != second.id and root.parent_id == ""
    assert [span.attributes.get("http.request.resend_count") for span in spans] == [None, None, 1]


def test_a_hedge_has_a_span_and_the_loser_is_cancelled(traced, upstream, collector):
    server = upstream()
    client = traced(server.address, route={"hedge": "1ms"}).connect()
    client.send(request())
    connections = [server.accept(), server.accept()]
    parents = [each.read().get("traceparent").split("-")[2] for each in connections]
    connections[1].send(response())
    assert client.read().status == 200
    _, first, hedge = collector.trace()
    assert hedge.attributes["weft.hedge"] and "weft.hedge" not in first.attributes
    assert {span.id: "weft.cancelled" in span.attributes for span in (first, hedge)} == {
        parents[0]: True, parents[1]: False}


def test_a_wait_in_the_queue_and_a_client_that_leaves_are_told(traced, upstream, collector):
    server = upstream()
    weft = traced(server.address, tracing={"sample": 0},
                  app={"concurrency": 1, "queue": {"timeout": "20ms"}})
    holder = weft.connect()
    holder.send(request("GET /held"))
    server.accept().read()
    assert weft.ask().status == 503
    root, wait = collector.trace()
    assert (wait.name, wait.kind, wait.is_error, root.is_error) == ("queue", "INTERNAL", True, True)
    assert wait.message.end_time_unix_nano > wait.message.start_time_unix_nano
    holder.reset()
    root, attempt = collector.trace("/held")
    assert "http.response.status_code" not in root.attributes
    assert attempt.attributes["weft.cancelled"]


def test_an_auth_call_has_a_span(traced, upstream, collector):
    auth = upstream()
    weft = traced(upstreams={"sso": auth.address},
                  route={"auth": {"forward": {"upstream": "sso", "path": "/check"}}})
    (client := weft.connect()).send(request())
    parent = (connection := auth.accept()).read().get("traceparent")
    connection.send(response(403))
    assert client.read().status == 403
    root, call = collector.trace()
    assert parent == f"00-{root.trace_id}-{call.id}-01" and not root.is_error
    assert (call.name, call.attributes["weft.upstream"], call.is_error) == ("auth", "sso", True)


def test_a_mirrored_copy_stays_in_the_trace_with_no_span_of_its_own(traced, upstream, collector):
    real, shadow = upstream(replies()), upstream(replies())
    traced(real.address, route={"mirror": "shadow"},
           upstreams={"app": real.address, "shadow": shadow.address}).ask()
    root, _ = collector.trace()
    copy, = eventually(lambda: shadow.requests)
    assert copy.get("traceparent") == f"00-{root.trace_id}-{root.id}-01"


@pytest.mark.threads
def test_a_trace_runs_from_the_load_generator_through_two_hops_of_http2(traced, collector):
    origin = traced(tracing={"service": "origin"})
    edge = traced(f"127.0.0.1:{origin.port}", app={"protocol": "h2"})
    summary = run_weft("load", edge.url, "--h2", "-c1", "--streams=5", "-n5",
                       "--traceparent=100%").stdout
    eventually(lambda: len(collector.spans) == 15)
    by_id = {span.id: span for span in collector.spans}
    leaves = [span for span in collector.spans if span.resource["service.name"] == "origin"]
    assert {span.trace_id for span in leaves} == set(re.findall(r"\b[0-9a-f]{32}\b", summary))
    for leaf in leaves:
        root = by_id[by_id[leaf.parent_id].parent_id]
        assert (root.trace_id, root.attributes["network.protocol.version"]) == (leaf.trace_id, "2")


def test_a_fill_of_the_cache_stays_in_the_trace(traced, upstream, collector):
    answer = traced(upstream(tells_context).address, route={"cache": True}).ask()
    spans = collector.trace()
    assert json.loads(answer.body)[0] == [f"00-{spans[0].trace_id}-{spans[-1].id}-01"]


@pytest.mark.parametrize("settings, kept", [
    ({}, ["/failed", "/sampled"]), ({"errors": False}, ["/sampled"]),
    ({"slower_than": "1us"}, ["/fine", "/missing", "/failed", "/sampled"])])
def test_failed_and_slow_requests_are_kept_whatever_the_sample(traced, upstream, collector,
                                                               settings, kept):
    statuses = {"/fine": 200, "/missing": 404, "/failed": 500}
    server = upstream(lambda peer, asked: peer.send(response(statuses.get(asked.target, 200))))
    weft = traced(server.address, tracing={"sample": "0%", **settings})
    for path in statuses:
        weft.ask(request(f"GET {path}"))
    weft.ask(request("GET /sampled", SAMPLED))
    collector.trace("/sampled")
    assert collector.paths() == kept


@pytest.mark.threads
def test_a_sample_is_its_share_and_a_stop_sends_what_waits(traced, collector):
    weft = traced(tracing={"sample": "25%"}, env=NEVER)
    assert run_weft("load", weft.url, "-n2000", "-c4").returncode == 0
    weft.stop()
    eventually(lambda: len(collector.spans) > 350)
    assert len({span.trace_id for span in collector.spans}) == len(collector.spans) < 650


def test_secrets_and_bytes_that_are_not_text_stay_out(traced, upstream, collector):
    weft = traced(upstream(replies()).address,
                  access_log={"to": "off", "redact": {"query": ["key"]}})
    weft.ask(b"nonsense\r\n\r\n")
    weft.ask(b"PURGE /?key=hush&sig=hush&a=1 HTTP/1.1\r\nHost: x\r\n"
             b"User-Agent: \xc3\xa9\xff\r\n\r\n")
    root, _ = collector.trace()
    assert not any(b"hush" in post.body for post in collector.posts)
    assert root.attributes.items() >= {
        "url.query": "key=REDACTED&sig=REDACTED&a=1", "user_agent.original": "é\\xff",
        "http.request.method": "_OTHER", "http.request.method_original": "PURGE"}.items()
    assert collector.spans[0].attributes["http.response.status_code"] == 400


def test_the_log_a_variable_and_an_exemplar_name_the_trace(traced, collector, tmp_path):
    log = tmp_path / "access.log"
    weft = traced(access_log=log, tracing={"sample": 0},
                  route={"headers": {"response": {"set": {"Trace": "${trace.id}"}}}})
    assert weft.ask(request("GET /", SAMPLED)).get("Trace") == TRACE
    weft.ask()
    eventually(lambda: log.read_text().count("\n") == 2)
    assert json.loads(log.read_text().splitlines()[0])["trace_id"] == TRACE
    url = f"http://127.0.0.1:{weft.admin_port}/metrics"
    page = curl("-HAccept: application/openmetrics-text", url)
    (bound, trace, value), = re.findall(
        r'^weft_request_duration_seconds_bucket\{.*le="(.*)"\} \d+ # \{trace_id="(\w+)"\} (\S+) ',
        page, re.M)
    assert trace == TRACE and 0 < float(value) <= float(bound)
    assert TRACE not in curl(url)
    curl("-HAccept: application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;"
         "encoding=delimited", "-o", tmp_path / "scrape", url)
    assert b"\x0a\x08trace_id\x12\x20" + TRACE.encode() in (tmp_path / "scrape").read_bytes()


def test_a_batch_is_sent_again_only_if_the_collector_is_busy(traced, collector):
    weft = traced()
    collector.refusals += [400, 503, 429]
    weft.ask(request("GET /?refused"))
    weft.await_metric(DROPPED, 1, reason="export_failed")
    weft.ask(request("GET /?taken"))
    assert collector.trace()[0].attributes["url.query"] == "taken"
    assert len(collector.posts) == 4
    eventually(lambda: "status 400" in weft.log)


def test_a_stalled_collector_costs_spans_and_holds_up_nothing(traced, upstream):
    weft = traced(tracing={"to": upstream(stalls).url},
                  env={"OTEL_EXPORTER_OTLP_TIMEOUT": "3600000"})
    run_weft("load", f"{weft.url}/?{'a' * 900}", "-n4000", "-c4", f"-HUser-Agent: {'a' * 2000}")
    weft.await_metric("weft_requests_total", 4000, code=200)
    assert weft.metrics().total(DROPPED, reason="queue_full") > 0
    weft.stop()
    assert "the last spans are dropped" in weft.log


def test_a_reload_loses_no_span(traced, collector):
    weft = traced(env=NEVER)
    weft.ask(request("GET /?1"))
    reload(weft, tracing={"to": collector.url, "sample": 0})
    weft.ask(request("GET /?unsampled"))
    weft.ask(request("GET /?2", SAMPLED))
    assert collector.posts == []
    reload(weft, tracing={"to": f"{collector.url}/other", "service": "next"})
    eventually(lambda: collector.spans)
    weft.ask(request("GET /?3"))
    weft.stop()
    eventually(lambda: len(collector.spans) == 3)
    assert [(span.attributes["url.query"], span.resource["service.name"])
            for span in collector.spans] == [("1", "weft"), ("2", "weft"), ("3", "next")]
    assert [post.target for post in collector.posts] == ["/v1/traces", "/other"]


def test_the_environment_alone_sets_tracing_up(launch, collector):
    weft = launch.command("origin", env={
        **SOON, "OTEL_EXPORTER_OTLP_ENDPOINT": f"{collector.url}/otlp/",
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Basic%20YQ==, x-tenant = shop",
        "OTEL_SERVICE_NAME": "edge", "OTEL_TRACES_SAMPLER": "traceidratio",
        "OTEL_TRACES_SAMPLER_ARG": "0.5",
        "OTEL_RESOURCE_ATTRIBUTES": "service.name=other,host.name=a%2Cb,"})
    weft.ask(request("GET /?low", f"traceparent: 00-{'1' * 32}-{PARENT}-01"))
    weft.ask(request("GET /?high", f"traceparent: 00-{'e' * 32}-{PARENT}-00"))
    root, = collector.trace()
    assert root.attributes["url.query"] == "high"
    assert root.resource.items() >= {"service.name": "edge", "host.name": "a,b"}.items()
    post = collector.posts[0]
    assert (post.target, post.get("Authorization"), post.get("X-Tenant")) == (
        "/otlp/v1/traces", "Basic YQ==", "shop")


def test_a_bad_variable_is_ignored_with_a_warning(traced, collector):
    bad = {"OTEL_EXPORTER_OTLP_HEADERS": "a=hush%0D%0Ab: c", "OTEL_TRACES_SAMPLER": "xray",
           "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "ftp://", "OTEL_RESOURCE_ATTRIBUTES": "a"}
    weft = traced(tracing={"headers": {"X-Key": "k"}}, env={**SOON, **bad})
    weft.ask()
    assert collector.trace() and collector.posts[0].get("X-Key") == "k"
    assert all(f"{name} is ignored" in weft.log for name in bad) and "hush" not in weft.log


def test_a_disabled_sdk_leaves_the_header_alone(traced, upstream, collector):
    weft = traced(upstream(tells_context).address, env={"OTEL_SDK_DISABLED": "TRUE"})
    assert json.loads(weft.ask(request("GET /", SAMPLED)).body)[0] == [SAMPLED.split()[1]]
    weft.stop()
    assert collector.posts == []


def test_a_span_has_512_bytes_of_tracestate_or_none(traced, collector):
    weft = traced()
    for size in 512, 513:
        for parts in ["a=".ljust(size, "x")], ["a=1", "b=".ljust(size - len("a=1,"), "x")]:
            path = f"/{size}/{len(parts)}"
            weft.ask(request(f"GET {path}", SAMPLED, *(f"tracestate: {part}" for part in parts)))
            kept = collector.trace(path)[0].message.trace_state
            assert kept == (",".join(parts) if size == 512 else "")


def test_a_text_in_a_span_is_cut_at_2_kib(traced, collector):
    weft = traced()
    for size in 2048, 2049:
        weft.ask(request(f"GET /{size}", SAMPLED, "User-Agent: " + "x" * size))
        assert collector.trace(f"/{size}")[0].attributes["user_agent.original"] == "x" * 2048
