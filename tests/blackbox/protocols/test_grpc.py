"""grpcio on both ends of a chain of two proxies. Messages are plain bytes."""

import concurrent.futures
import queue
import threading

import grpc
import pytest

from support.ports import free_port
from support.waiting import PATIENCE

H2 = {"protocol": "h2"}
DIRECT = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]


class Service:
    def __init__(self):
        self.entered, self.ended = threading.Event(), threading.Event()
        self.server = grpc.server(concurrent.futures.ThreadPoolExecutor(8), options=DIRECT)
        self.server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("test", {
            "unary": grpc.unary_unary_rpc_method_handler(self.unary),
            "refuse": grpc.unary_unary_rpc_method_handler(
                lambda _, context: context.abort(grpc.StatusCode.NOT_FOUND, "none: 100%")),
            "left": grpc.unary_unary_rpc_method_handler(
                lambda _, context: b"%f" % context.time_remaining()),
            "download": grpc.unary_stream_rpc_method_handler(
                lambda message, _: (bytes([byte]) for byte in message)),
            "hang": grpc.unary_stream_rpc_method_handler(self.hang),
            "upload": grpc.stream_unary_rpc_method_handler(lambda messages, _: b"".join(messages)),
            "chat": grpc.stream_stream_rpc_method_handler(
                lambda messages, _: (message.upper() for message in messages)),
        })])
        self.address = f"127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"
        self.server.start()

    def unary(self, message, context):
        context.set_trailing_metadata([("echo-bin", dict(context.invocation_metadata())["a-bin"])])
        return message[::-1]

    def hang(self, message, context):
        context.add_callback(self.ended.set)
        self.entered.set()
        if message:
            yield message
        self.ended.wait(PATIENCE)


@pytest.fixture
def service():
    service = Service()
    yield service
    service.server.stop(0).wait()


@pytest.fixture
def dial(launch, authority):
    """A TLS channel through two proxies. `route` is for the one nearer the service."""
    channels = []

    def start(address, **route):
        inner = launch.proxy(address, upstream=H2, route=route)
        outer = launch.proxy(inner.url, upstream=H2,
                             listener={"tls": {"certificates": [authority.localhost.config]}})
        credentials = grpc.ssl_channel_credentials(authority.cert.read_bytes())
        channels.append(grpc.secure_channel(f"127.0.0.1:{outer.port}", credentials, DIRECT))
        return channels[-1]
    yield start
    for channel in channels:
        channel.close()


def failure_of(call):
    with pytest.raises(grpc.RpcError) as caught:
        call()
    return caught.value.code(), caught.value.details()


def test_all_four_kinds_of_call(dial, service):
    channel = dial(service.address)
    message = bytes(range(256)) * 20_000
    reply, call = channel.unary_unary("/test/unary").with_call(
        message, PATIENCE, [("a-bin", b"\0\xff")])
    assert reply == message[::-1] and dict(call.trailing_metadata())["echo-bin"] == b"\0\xff"
    assert list(channel.unary_stream("/test/download")(b"abc", PATIENCE)) == [b"a", b"b", b"c"]
    assert list(channel.unary_stream("/test/download")(b"", PATIENCE)) == []
    assert channel.stream_unary("/test/upload")(iter([b"a", b"b"]), PATIENCE) == b"ab"

    outbox = queue.Queue()
    replies = channel.stream_stream("/test/chat")(iter(outbox.get, None), PATIENCE)
    for word in (b"one", b"two", b"three"):
        outbox.put(word)
        assert next(replies) == word.upper()
    outbox.put(None)
    assert list(replies) == []


def test_a_trailers_only_reply_keeps_its_status(dial, service):
    call = dial(service.address).unary_unary("/test/refuse")
    assert failure_of(lambda: call(b"", PATIENCE)) == (grpc.StatusCode.NOT_FOUND,
                                                       "none: 100%")


def test_the_timeout_shrinks_along_the_chain(dial, service):
    left = dial(service.address, deadline="9s").unary_unary("/test/left")
    assert 1 < float(left(b"", timeout=5)) < 5.02
    assert 5 < float(left(b"", timeout=60)) < 9.02
    assert 5 < float(left(b"")) < 9.02


def test_a_cancel_reaches_the_service(dial, service):
    call = dial(service.address).unary_stream("/test/hang")(b"")
    assert service.entered.wait(PATIENCE)
    call.cancel()
    assert service.ended.wait(PATIENCE / 2)


@pytest.mark.parametrize("first", [b"", b"first"], ids=["before the head", "after a message"])
def test_a_routes_deadline_is_status_4(dial, service, first):
    replies = dial(service.address, deadline="500ms").unary_stream("/test/hang")(first, PATIENCE)
    if first:
        assert next(replies) == first
    assert failure_of(lambda: next(replies))[0] == grpc.StatusCode.DEADLINE_EXCEEDED
    assert service.ended.wait(PATIENCE / 2)


def test_wefts_own_errors_are_statuses(dial, service):
    call = dial(f"127.0.0.1:{free_port()}").unary_unary("/test/unary")
    code, details = failure_of(lambda: call(b"", PATIENCE))
    assert code == grpc.StatusCode.UNAVAILABLE and "connection_refused" in details
    call = dial(service.address, match={"prefix": "/other"}).unary_unary("/test/unary")
    assert failure_of(lambda: call(b"", PATIENCE))[0] == grpc.StatusCode.UNIMPLEMENTED


def test_refusals_of_access_have_their_own_statuses(dial, service, tmp_path):
    (tmp_path / "users").write_text("a:{SHA}hvfkN/qlp/zhXR3cuerq6jd2Z7g=\n")
    for route, code in [({"deny": "127.0.0.1"}, grpc.StatusCode.PERMISSION_DENIED),
                        ({"auth": {"basic": {"file": tmp_path / "users"}}},
                         grpc.StatusCode.UNAUTHENTICATED)]:
        with pytest.raises(grpc.RpcError) as caught:
            dial(service.address, **route).unary_unary("/test/unary")(b"", PATIENCE)
        assert caught.value.code() == code
