"""Has h11, which shares no code with weft, read the HTTP/1 that weft wrote.

Standard input has cases. Each is an account, as relay.h describes, and then the line
`closed|reset QUESTION INPUT OUTPUT`. In the output, h11 must find the account's whole messages and
no other. In the input, any message that both accept must have the same body."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import h11

Fields = list[tuple[bytes, bytes]]

# Written afresh for each hop, and so in no account.
HOP_NAMES = {b"host", b"connection", b"content-length", b"transfer-encoding", b"te", b"upgrade"}


@dataclass
class Message:
    start: list[bytes]
    fields: Fields = field(default_factory=list)
    body: bytes = b""
    trailers: Fields = field(default_factory=list)


def to_ascii(text: bytes) -> bytes:
    """weft passes on the raw UTF-8 that clients leave in targets, which h11 refuses."""
    return re.sub(rb"[\x80-\xff]", b"?", text)


def begin(head: h11.Event) -> Message:
    fields = [(name, value) for name, value in head.headers.raw_items()
              if name.lower() not in HOP_NAMES]
    if isinstance(head, h11.Request):
        return Message([head.method, head.target, dict(head.headers).get(b"host", b"")], fields)
    return Message([b"%d" % head.status_code], fields)


def open_exchange(question: bytes, data: bytes) -> h11.Connection:
    peer = h11.Connection(h11.CLIENT if question else h11.SERVER, max_incomplete_event_size=1 << 20)
    if question:
        asked = h11.Connection(h11.SERVER)
        asked.receive_data(question.replace(b"HTTP/1.0", b"HTTP/1.1"))
        peer.send(asked.next_event())
        peer.send(h11.EndOfMessage())
    else:
        data = re.sub(rb"(?<= )[^ \r\n]*", lambda target: to_ascii(target[0]), data, count=1)
    peer.receive_data(data)
    return peer


def read(question: bytes, data: bytes, is_closed: bool) -> Iterator[Message]:
    """The whole messages that come before anything cut short or refused."""
    while data:
        peer = open_exchange(question, data)
        if is_closed:
            peer.receive_data(b"")
        while True:
            try:
                event = peer.next_event()
            except h11.RemoteProtocolError:
                return
            if isinstance(event, h11.InformationalResponse):
                yield begin(event)
            elif isinstance(event, (h11.Request, h11.Response)):
                message = begin(event)
            elif isinstance(event, h11.Data):
                message.body += event.data
            elif isinstance(event, h11.EndOfMessage):
                message.trailers = event.headers.raw_items()
                yield message
                break
            else:
                return
        data = peer.trailing_data[0]


def cases(lines: Iterable[str]) -> Iterator[tuple[list[Message], bool, list[bytes]]]:
    accepted = []
    for line in lines:
        word, *rest = line.rstrip("\n").split(" ")
        values = [bytes.fromhex(value) for value in rest]
        if word == "request":
            message = Message([values[0], to_ascii(values[1]), values[2]])
        elif word == "response":
            message = Message(values)
        elif word == "body":
            message.body = values[0]
        elif word == "end":
            accepted.append(message)
        elif word in ("field", "trailer"):
            getattr(message, word + "s").append(tuple(values))
        else:
            yield accepted, word == "closed", values
            accepted = []


def main() -> int:
    case_count = message_count = fault_count = 0
    for accepted, is_closed, (question, received, written) in cases(sys.stdin):
        case_count += 1
        message_count += len(accepted)
        seen = list(read(question, written, is_closed))
        # An HTTP/1.0 client is sent no interim response.
        sent = [message for message in read(question, received, True)
                if b"HTTP/1.0" not in question or message.start[0] >= b"200"]
        if seen != accepted or any(a.body != b.body for a, b in zip(sent, accepted)):
            fault_count += 1
            print(f"weft read {received!r}\n  as {accepted}\n  and h11 as {sent}\n"
                  f"weft wrote {written!r}\n  which h11 read as {seen}\n")
    print(f"h11 read {message_count} messages in {case_count} cases, and differs in {fault_count}")
    return int(fault_count > 0 or message_count == 0)


if __name__ == "__main__":
    sys.exit(main())
