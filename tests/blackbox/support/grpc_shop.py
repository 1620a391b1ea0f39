"""The service of shop.proto, on grpcio."""

import concurrent.futures
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from support.waiting import PATIENCE

PROTO = Path(__file__).with_name("shop.proto")


def compile_proto(source: Path, into: Path, *flags: str) -> Path:
    subprocess.run(["protoc", f"-I{source.parent}", f"--descriptor_set_out={into}", *flags,
                    source.name], check=True)
    return into


class Types:
    """Gives the class of a message by its full name."""

    def __init__(self, descriptors: Path) -> None:
        self.pool = descriptor_pool.DescriptorPool()
        for file in descriptor_pb2.FileDescriptorSet.FromString(descriptors.read_bytes()).file:
            self.pool.Add(file)
        self.factory = message_factory.MessageFactory(self.pool)
        self._lock = threading.Lock()  # in pure Python, making a class is not safe among threads

    def __getitem__(self, name: str) -> Any:
        with self._lock:
            found = self.pool.FindMessageTypeByName(name)
            if hasattr(message_factory, "GetMessageClass"):
                return message_factory.GetMessageClass(found)
            return self.factory.GetPrototype(found)


class Shop:
    """`calls` has the bytes, the metadata and the seconds left of each call. Echo answers with
    `answer`, if that is set."""

    def __init__(self, types: Types, **options: Any) -> None:
        self.types = types
        self.calls: list[tuple[bytes, dict[str, Any], float]] = []
        self.answer: bytes | None = None
        self.server = grpc.server(concurrent.futures.ThreadPoolExecutor(8), **options,
                                  options=[("grpc.so_reuseport", 0)])
        self.server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("shop.Items", {
            "Get": grpc.unary_unary_rpc_method_handler(self.get),
            "List": grpc.unary_stream_rpc_method_handler(self.stream),
            "Echo": grpc.unary_unary_rpc_method_handler(self.echo),
        })])
        self.address = f"127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"
        self.url = f"http://{self.address}"
        self.server.start()

    def record(self, data: bytes, context: Any) -> None:
        self.calls.append((data, dict(context.invocation_metadata()), context.time_remaining()))

    def item(self, number: int) -> Any:
        return self.types["shop.Item"](id=number, display_name=f"item {number}", price=number / 2,
                                       tags=["new", "red"]).SerializeToString()

    def finish(self, query: Any, context: Any) -> None:
        if query.hangs:
            ended = threading.Event()
            if context.add_callback(ended.set):
                ended.wait(PATIENCE)
        if query.fail:
            context.abort(grpc.StatusCode[query.fail], "100% gone")
        context.set_trailing_metadata([("served-by", "shop")])

    def get(self, data: bytes, context: Any) -> Any:
        self.record(data, context)
        self.finish(query := self.types["shop.Query"].FromString(data), context)
        return self.item(query.id)

    def stream(self, data: bytes, context: Any) -> Iterator[bytes]:
        self.record(data, context)
        query = self.types["shop.Query"].FromString(data)
        yield from (self.item(query.id + number) for number in range(query.count))
        self.finish(query, context)

    def echo(self, data: bytes, context: Any) -> bytes:
        self.record(data, context)
        return data if self.answer is None else self.answer

    def stop(self) -> None:
        self.server.stop(0).wait()
