"""The formats and codings of /metrics, and how one is chosen."""

import gzip
import itertools
import struct
from collections import defaultdict

from support.http1 import connect, request
from support.metrics import Metrics

TEXT = "text/plain; version=0.0.4; charset=utf-8"
OPENMETRICS = "application/openmetrics-text; version=1.0.0; charset=utf-8"
PROTOBUF = ("application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; "
            "encoding=delimited")


def scrape(port, *fields):
    with connect(port) as client:
        return client.ask(request("GET /metrics", *fields, host="localhost"))


def varint(stream):
    value = 0
    for shift, byte in zip(itertools.count(0, 7), stream):
        value |= (byte & 127) << shift
        if byte < 128:
            return value
    return None


def take(stream, size):
    data = bytes(itertools.islice(stream, size))
    assert len(data) == size
    return data


def decode(message):
    """The values of each field, by its number."""
    stream, fields = iter(message), defaultdict(list)
    readers = [lambda: varint(stream), lambda: struct.unpack("<d", take(stream, 8))[0],
               lambda: take(stream, varint(stream))]
    while tag := varint(stream):
        fields[tag >> 3].append(readers[tag & 7]())
    return fields


def signed(number):
    return (number >> 1) ^ -(number & 1)


def families(body):
    stream = iter(body)
    messages = [decode(take(stream, size)) for size in iter(lambda: varint(stream), None)]
    return {message[1][0].decode(): list(map(decode, message[4])) for message in messages}


def test_accept_chooses_the_format(launch):
    port = launch.command("origin").admin_port
    for accept, chosen in [
        ([], TEXT), (["*/*"], TEXT), (["image/png"], TEXT), (['";;=,\\'], TEXT),
        (["text/html,application/xml;q=0.9,*/*;q=0.8"], TEXT),
        (["*/*, Application/OpenMetrics-Text"], OPENMETRICS),
        (["application/openmetrics-text;q=0.45, text/plain;q=0.5"], TEXT),
        (["application/openmetrics-text;q=0"], TEXT),
        (["application/openmetrics-text;version=9.0.0, text/*;q=0.1"], TEXT),
        (['application/openmetrics-text;version="1.0.0";escaping=dots'], OPENMETRICS),
        (['image/png;a=",application/openmetrics-text,"'], TEXT),
        (["text/plain;q=0, */*"], OPENMETRICS),
        (["text/plain;q=0.3", f"{PROTOBUF};q=0.301"], PROTOBUF),
        ([f"{PROTOBUF.replace('delimited', 'text')}, {OPENMETRICS};q=0.1"], OPENMETRICS),
    ]:
        answer = scrape(port, *(f"Accept: {value}" for value in accept))
        assert answer.get("Content-Type") == chosen, accept


def test_accept_encoding_chooses_gzip(launch):
    port = launch.command("origin").admin_port
    for codings, chosen in {"gzip": True, "br, GZIP;q=0.1": True, "*": True, "br": False,
                            "*, gzip;q=0": False, "gzip;q=0.5, identity": False}.items():
        answer = scrape(port, f"Accept-Encoding: {codings}")
        assert (answer.get("Content-Encoding") == "gzip") == chosen, codings
        assert answer.get("Vary") == "Accept, Accept-Encoding"
        assert (gzip.decompress(answer.body) if chosen else answer.body).startswith(b"# HELP")


def test_large_page_survives_compression(launch):
    weft = launch.serve({"upstreams": {"app": {"servers": ["127.0.0.1:1"]}}, "routes": [
        {"name": f"r{i}", "match": {"host": f"h{i}.test"}, "proxy": "app"} for i in range(300)]})
    page = gzip.decompress(scrape(weft.admin_port, "Accept-Encoding: gzip").body).decode()
    name = "weft_request_duration_seconds_bucket"
    assert len(page) > 400_000 and Metrics(page).series(name) == weft.metrics().series(name)


def test_openmetrics_has_its_own_names_bounds_and_ending(launch):
    weft = launch.command("origin")
    weft.ask()
    weft.await_metric("weft_requests_total", 1)
    page = scrape(weft.admin_port, f"Accept: {OPENMETRICS}").body.decode()
    assert page.endswith("\n# EOF\n") and "# TYPE weft_requests counter\n" in page
    assert 'le="1.0"}' in page and 'le="1"}' not in page and 'le="1e-05"}' in page
    assert Metrics(page).total("weft_requests_total", code=200) == 1


def test_protobuf_has_native_buckets_beside_the_classic_ones(launch):
    weft = launch.proxy(launch.command("origin").url)
    for delay in (1, 1, 1, 40, 150):
        weft.ask(request(f"GET /?delay={delay}ms"))
    name = "weft_request_duration_seconds"
    weft.await_metric(f"{name}_count", 5)
    page = families(scrape(weft.admin_port, f"Accept: {PROTOBUF}").body)
    [histogram] = [decode(series[7][0]) for series in page[name]
                   if [decode(label)[2] for label in series[1]] == [[b"all"]]]

    assert histogram[1] == [5] and signed(histogram[5][0]) == 3
    assert [(bucket[2][0], bucket[1][0]) for bucket in map(decode, histogram[3])] == [
        (float(labels["le"]), count)
        for labels, count in weft.metrics().series(f"{name}_bucket", route="all")][:-1]

    indexes, end = [], 0
    for span in map(decode, histogram[12]):
        end += signed(span[1][0]) + span[2][0]
        indexes += range(end - span[2][0], end)
    counts = list(itertools.accumulate(map(signed, histogram[13])))
    most = sum(count * 2 ** (index / 8) for index, count in zip(indexes, counts, strict=True))
    assert sum(counts) == 5 and most / 2 ** (1 / 8) < histogram[2][0] <= most
