"""A collector of spans, which decodes them with OpenTelemetry's own definitions."""

import functools
import importlib
import re
from dataclasses import dataclass
from typing import Any

from support.http1 import Connection, Message, response
from support.waiting import eventually
from support.weft import ROOT

_PACKAGE = (ROOT / "build/downloads/golang-opentelemetry-proto-dev"
            / "usr/share/gocode/src/go.opentelemetry.io/proto/otlp")
_FILES = ("common/v1/common", "resource/v1/resource", "trace/v1/trace",
          "collector/trace/v1/trace_service")


@functools.cache
def _request_type() -> Any:
    """Debian has the definitions only in the Go package, which holds each as a descriptor."""
    pool = importlib.import_module("google.protobuf.descriptor_pool").DescriptorPool()
    for name in _FILES:
        source = (_PACKAGE / f"{name}.pb.go").read_text()
        listing = source.split("_rawDesc = []byte{")[1].split("}")[0]
        pool.AddSerializedFile(bytes.fromhex("".join(re.findall(r"0x(\w\w)", listing))))
    factory = importlib.import_module("google.protobuf.message_factory").MessageFactory(pool)
    return factory.GetPrototype(pool.FindMessageTypeByName(
        "opentelemetry.proto.collector.trace.v1.ExportTraceServiceRequest"))


def _attributes(pairs: Any) -> dict[str, Any]:
    found = {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}
    assert len(found) == len(pairs)
    return found


@dataclass
class Span:
    trace_id: str
    id: str
    parent_id: str
    name: str
    kind: str
    is_error: bool
    attributes: dict[str, Any]
    resource: dict[str, Any]
    message: Any


def decode(body: bytes) -> list[Span]:
    request = _request_type().FromString(body)
    whole = request.SerializeToString()
    request.DiscardUnknownFields()
    assert request.SerializeToString() == whole, "a field that OTLP does not define"
    return [Span(span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex(), span.name,
                 span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_"),
                 span.status.code == span.status.STATUS_CODE_ERROR, _attributes(span.attributes),
                 _attributes(group.resource.attributes), span)
            for group in request.resource_spans for scope in group.scope_spans
            for span in scope.spans]


class Collector:
    """A script for an Upstream. It answers with `refusals` first, and then takes all."""

    def __init__(self) -> None:
        _request_type()  # takes time, which an export at a stop does not have
        self.url = ""
        self.refusals: list[int] = []
        self.posts: list[Message] = []
        self.spans: list[Span] = []

    def __call__(self, connection: Connection, request: Message) -> None:
        connection.read_body(request)
        self.posts.append(request)
        status = self.refusals.pop(0) if self.refusals else 200
        if status == 200:
            self.spans += decode(request.body)
        connection.send(response(status, body=""))

    def trace(self, path: str = "/") -> list[Span]:
        """Waits for the request for that path. Gives its span, and then the children."""
        root = eventually(lambda: [span for span in self.spans if span.kind == "SERVER"
                                   and span.attributes.get("url.path") == path], "a span")[0]
        return [root, *(span for span in self.spans if span.parent_id == root.id)]

    def paths(self) -> list[str]:
        return [span.attributes["url.path"] for span in self.spans if span.kind == "SERVER"]
