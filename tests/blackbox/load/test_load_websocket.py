"""WebSocket ops: against the origin, through the proxy, against python-websockets, and against
servers that misbehave."""

import asyncio
import base64
import contextlib
import hashlib
import json
import os
import signal
import subprocess
import threading

import pytest
import websockets.legacy.server

from support.http1 import response
from support.waiting import PATIENCE, eventually
from support.weft import WEFT, run_weft
from support.workloads import run_workload, write_workload

OPEN = "open: {websocket: {connect: /ws}}"
ECHO = "echo: {websocket: {send: 'ping {{cycle}}', expect: {equals: 'ping {{cycle}}'}}}"
WAIT = "wait: {websocket: {expect: {}}}"
BYE = "bye: {websocket: {close: true}}"


def workload(url, *ops, phases=None, other=None):
    """By default it runs one stanza. `other` is the URL of a second target."""
    lines = [f"target: {url}", f"ops: {{{', '.join(ops)}}}",
             f"phases: [{phases or {'cycles': len(ops)}}]"]
    return "\n".join(lines + [f"targets: {{other: '{other}'}}"] * bool(other))


@pytest.fixture
def run(tmp_path):
    def run_ops(url, *ops, flags=(), code=0, **options):
        return run_workload(tmp_path, workload(url, *ops, **options), "--workers=2", *flags,
                            code=code)
    return run_ops


class Server:
    """python-websockets, on a thread. `codes` has the close code of each socket that has ended."""

    def __init__(self, handler, **options):
        self.codes, self.peers, self.loop = [], [], asyncio.new_event_loop()

        async def serve(peer):
            self.peers.append(peer)
            with contextlib.suppress(websockets.ConnectionClosed):
                await handler(peer)
                async for _ in peer:
                    pass
            await peer.wait_closed()
            self.codes.append(peer.close_code)

        async def start():
            return await websockets.legacy.server.serve(serve, "127.0.0.1", 0, max_size=None,
                                                        **options)

        self.server = self.loop.run_until_complete(start())
        self.url = f"ws://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()

    def close(self):
        async def stop():
            self.server.close()
            await self.server.wait_closed()
        asyncio.run_coroutine_threadsafe(stop(), self.loop).result(PATIENCE)
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()

    def await_codes(self, count):
        eventually(lambda: len(self.codes) == count)
        return self.codes


async def echoes(peer):
    async for message in peer:
        await peer.send(message)


@pytest.fixture
def serve():
    with contextlib.ExitStack() as cleanups:
        yield lambda handler=echoes, **options: cleanups.enter_context(
            contextlib.closing(Server(handler, **options)))


def switch(request, *fields):
    key = request.get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
    return response(101, "Connection: Upgrade", "Upgrade: websocket",
                    f"Sec-WebSocket-Accept: {accept}", *fields, body=None)


@pytest.fixture
def sends(upstream):
    """The URL of a server that sends these bytes with its 101, and then reads nothing."""
    done = threading.Event()

    def start(frames):
        def script(connection, request):
            connection.send(switch(request) + frames)
            done.wait(PATIENCE)
            connection.close()
        return upstream(script).url
    yield start
    done.set()


def oks(result, phase=-1):
    return {name: op["ops"]["ok"] for name, op in result["phases"][phase]["by_op"].items()}


def test_each_step_is_an_op_with_its_own_latency(run, serve):
    async def slowly(peer):
        async for message in peer:
            await asyncio.sleep(0.05)
            await peer.send(message)
    server = serve(slowly)
    result = run(server.url, OPEN, ECHO, "bye: {websocket: {close: 4000}}", phases="{cycles: 12}")
    assert oks(result) == {"open": 4, "echo": 4, "bye": 4}
    assert result["status"] == {"101": 4, "close_other": 4}
    assert result["phases"][0]["by_op"]["echo"]["latency_ms"]["response"]["min"] >= 45
    assert server.await_codes(4) == [4000] * 4


@pytest.mark.parametrize("flags", [[], ["--h2"]], ids=str)
def test_large_and_binary_messages_pass_through_tls_and_the_proxy(run, launch, authority, tmp_path,
                                                                  flags):
    weft = launch.proxy(launch.command("origin").url,
                        listener={"tls": {"certificates": [authority.localhost.config]}})
    (tmp_path / "large.bin").write_bytes(os.urandom(3 << 20) + b"the end")
    result = run(f"wss://127.0.0.1:{weft.port}", OPEN, ECHO,
                 "large: {websocket: {send: {file: large.bin}, expect: the end}}",
                 "empty: {websocket: {send: '', expect: {equals: ''}}}", BYE,
                 phases="{cycles: 10}", flags=["-k", *flags])
    assert result["ops"]["ok"] == 10
    weft.await_metric("weft_requests_total", 2, code=101)


def test_messages_arrive_as_they_were_written(run, serve, tmp_path):
    seen = []

    async def record(peer):
        async for message in peer:
            seen.append(message)
    server = serve(record)
    sizes = (125, 126, 65535, 65536)
    run(server.url, OPEN,
        """a: {let: {x: 'é"'}, websocket: {send: '{"x": "{{x}}"}'}}""",
        "b: {websocket: {send: {json: {n: '{{cycle}}'}}}}",
        "c: {websocket: {send: {base64: AP8B}}}",
        "d: {websocket: {send: {base64: '{{base64(x)}}'}}}",
        *(f"s{size}: {{websocket: {{send: {'x' * size}}}}}" for size in sizes), BYE)
    assert seen == ['{"x": "é\\""}', '{"n":2}', b"\0\xff\1", 'é"'.encode(),
                    *("x" * size for size in sizes)]


def test_expect_passes_over_other_messages_and_joins_fragments(run, serve):
    async def chat(peer):
        await peer.send("welcome")
        await peer.recv()
        await peer.send(b"\xff")
        await peer.send('{"type": "tick", "room": 1}')
        await peer.send(['{"type": "joi', 'ned", "room"', ': 7, "took": 2.5}'])
        await echoes(peer)
    result = run(serve(chat).url, OPEN, "hello: {websocket: {expect: welcome}}",
                 "join: {websocket: {send: join, expect: {json: {/type: joined}}},"
                 " capture: {room: {json: /room}}, measure: {took: {json: /took}}}",
                 "say: {websocket: {send: 'in {{room}}', expect: {}}, verify: {body: in 7}}")
    assert result["ops"]["ok"] == 4 and result["measures"]["took"]["max"] == 2.5


def test_a_message_from_before_the_send_is_not_its_answer(run, sends):
    result = run(sends(b"\x81\x01a\x81\x01b"), OPEN, WAIT,
                 "ask: {websocket: {send: b, expect: b}, timeout: 50ms}")
    assert oks(result) == {"open": 1, "wait": 1, "ask": 0} and result["errors"] == {"timeout": 1}


def test_a_message_that_fails_verify_fails_the_op(run, serve):
    op = "a: {websocket: {connect: /, send: hi, expect: {}}, verify: {body: ho}}"
    result = run(serve().url, op, code=1)
    assert result["errors"] == {"verify": 1}


def test_the_handshake_has_headers_cookies_and_subprotocols(run, serve):
    server = serve(subprotocols=["v1"], extra_headers={"Set-Cookie": "seat=4", "X-Node": "n1"})
    run(server.url, "a: {websocket: {connect: /a}, capture: {node: {header: X-Node}}}",
        f"b: {{websocket: {{connect: '{server.url}/b?at={{{{node}}}}', protocols: [v2, v1]}},"
        " headers: {Origin: here}}", flags=["-H", "X-All: 1"])
    second = server.peers[1]
    assert (second.path, second.subprotocol) == ("/b?at=n1", "v1")
    assert [second.request_headers[name] for name in ("Cookie", "Origin", "X-All")] == [
        "seat=4", "here", "1"]
    server.await_codes(2)
    assert server.peers[0].close_code == 1000


def test_a_user_has_a_socket_for_each_name(run, serve):
    async def tell_path(peer):
        await peer.send(peer.path)
    result = run(serve(tell_path).url, "a: {websocket: {connect: /a, socket: a}}",
                 "b: {websocket: {connect: /b}}", "c: {websocket: {expect: /a, socket: a}}",
                 "d: {websocket: {expect: /b}}", "both: {parallel: [c, d]}", phases="{cycles: 4}")
    assert result["ops"]["ok"] == 4


def test_pings_are_answered_while_the_user_does_something_else(run, serve, upstream):
    answered = threading.Event()

    async def ping(peer):
        await asyncio.gather(*[await peer.ping(payload) for payload in (b"", b"x" * 125)])
        answered.set()

    def after_pongs(connection, _):
        connection.send(response(200 if answered.wait(PATIENCE) else 500))
    result = run(serve(ping).url, OPEN, "other: {target: other}", other=upstream(after_pongs).url)
    assert result["ops"]["ok"] == 2


def test_a_socket_ends_with_its_stanza(run, serve):
    server = serve()
    assert run(server.url, OPEN, ECHO, phases="{cycles: 20}")["ops"]["ok"] == 20
    assert server.await_codes(10) == [1000] * 10


@pytest.mark.parametrize("pace", ["", "rate: 400,"])
def test_a_socket_from_once_lasts_for_the_phase(run, serve, pace):
    server = serve()
    phase = f"{{users: 4, once: [open], {pace} cycles: 40}}"
    result = run(server.url, OPEN, ECHO, phases=f"{phase}, {phase}")
    first, second = oks(result, 0), oks(result, 1)
    assert first["echo"] == second["echo"] == 40 and first["open"] <= 4 and second["open"] <= 4
    assert sorted(server.await_codes(first["open"] + second["open"])) == (
        [1000] * first["open"] + [1001] * second["open"])


@contextlib.contextmanager
def running(tmp_path, text):
    """Interrupts the run at the end of the block. The list then holds its result."""
    results = []
    command = [WEFT, "load", "--json=-", "--grace=1ms", "-f", write_workload(tmp_path, text)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield results
            process.send_signal(signal.SIGINT)
            results.append(json.loads(process.communicate(timeout=PATIENCE)[0]))
        finally:
            process.kill()


def test_a_ramp_down_closes_sockets_while_the_run_goes_on(serve, tmp_path):
    server = serve()
    stages = "{to: 4, over: 1ms}, {hold: 1s}, {to: 1, over: 1ms}, {hold: 1h}"
    with running(tmp_path, workload(server.url, OPEN, ECHO[:-1] + ", delay: 20ms}",
                                    phases=f"{{once: [open], users: [{stages}]}}")) as results:
        eventually(lambda: len(server.codes) == len(server.peers) - 1 > 0)
    assert results[0]["ops"]["failed"] == 0 and server.codes[0] == 1000


def test_an_interrupt_cuts_off_an_op_that_waits(serve, tmp_path):
    asked = threading.Event()

    async def never_answer(peer):
        await peer.recv()
        asked.set()
    server = serve(never_answer)
    with running(tmp_path, workload(server.url, OPEN, ECHO,
                                    phases="{users: 1, duration: 1h}")) as results:
        assert asked.wait(PATIENCE)
    assert results[0]["ops"]["cut_off"] == 1 and server.await_codes(1) == [1001]


async def restarts(peer):
    await peer.send(await peer.recv())
    await peer.recv()
    await peer.close(1012, "back soon")


def test_a_close_by_the_server_is_counted_once_by_its_code(run, serve):
    result = run(serve(restarts).url, OPEN, ECHO, phases="{users: 1, once: [open], cycles: 4}")
    assert result["errors"] == {"close_1012": 1, "socket_closed": 2}
    assert "back soon" in json.dumps(result)


def test_reuse_connects_only_when_the_socket_is_not_open(run, serve):
    result = run(serve(restarts).url, "open: {websocket: {connect: /, reuse: true}}", ECHO,
                 phases="{users: 1, cycles: 12}")
    assert oks(result) == {"open": 3, "echo": 3} and result["errors"] == {"close_1012": 3}
    assert result["ops"]["skipped"] == 0


@pytest.mark.parametrize("answer, error", [
    (lambda _: response(403), "status_403"),
    (lambda _: response(200), "upgrade"),
    (lambda _: response(302, "Location: /"), "upgrade"),
    (lambda _: response(101, "Connection: Upgrade", "Upgrade: websocket", body=None), "upgrade"),
    (lambda request: switch(request, "Sec-WebSocket-Protocol: other"), "upgrade"),
    (lambda request: switch(request, "Sec-WebSocket-Extensions: permessage-deflate"), "upgrade"),
])
def test_ops_are_skipped_after_a_bad_handshake(run, upstream, answer, error):
    server = upstream(lambda connection, request: connection.send(answer(request)))
    result = run(server.url, OPEN, ECHO, code=1)
    assert result["errors"] == {error: 1} and result["ops"]["skipped"] == 1


@pytest.mark.parametrize("frames, error", [
    pytest.param(b"\x81\x01\xff", "protocol", id="not UTF-8"),
    pytest.param(b"\x80\x01a", "protocol", id="no first fragment"),
    pytest.param(b"\x81\x81\0\0\0\0a", "protocol", id="masked"),
    pytest.param(b"\xc1\x01a", "protocol", id="reserved bit"),
    pytest.param(b"\x88\x02\x03\xed", "protocol", id="close code 1005"),
    pytest.param(b"\x82\x7f" + (1 << 40).to_bytes(8, "big") + b"a", "too_large", id="a terabyte"),
    pytest.param(b"\x88\x00", "close_1005", id="no close code"),
])
def test_a_bad_frame_ends_the_socket(run, sends, frames, error):
    assert run(sends(frames), OPEN, WAIT)["errors"] == {error: 1}


def test_a_connection_that_just_ends_fails_the_op(run, upstream):
    def script(connection, request):
        connection.send(switch(request) + b"\x81\x05he")
        connection.close()
    assert run(upstream(script).url, OPEN, WAIT)["errors"] == {"socket_closed": 1}


def test_a_server_that_reads_nothing_makes_send_time_out(run, sends, tmp_path):
    (tmp_path / "large.bin").write_bytes(bytes(4 << 20))
    result = run(sends(b""), OPEN, "put: {ratio: 8, websocket: {send: {file: large.bin}},"
                 " timeout: 20ms}", phases="{cycles: 9}")
    assert list(result["errors"]) == ["timeout"] and "did not take" in json.dumps(result)


def test_only_the_newest_unread_messages_are_kept(run, serve, upstream):
    flooded = threading.Event()

    async def flood(peer):
        for number in range(40):
            await peer.send(f"{number} ".ljust(100_000))
        await (await peer.ping())
        flooded.set()

    def after_flood(connection, _):
        connection.send(response(200 if flooded.wait(PATIENCE) else 500))
    result = run(serve(flood).url, OPEN, "other: {target: other}",
                 "first: {websocket: {expect: {}}, verify: {body: {regex: '^30 '}}}",
                 other=upstream(after_flood).url)
    assert result["ops"]["ok"] == 3


def test_a_dry_run_and_a_trace_show_each_step(serve, tmp_path):
    file = write_workload(tmp_path, workload(serve().url, OPEN, ECHO, BYE))
    shown = run_weft("load", "-f", file, "--dry-run", 3).stdout
    assert all(part in shown for part in ("Upgrade: websocket", "\nping 1\n", "Closes with 1000"))
    shown = run_weft("load", "-f", file, "--trace", 1).stdout
    assert all(part in shown for part in ("< 101", "> ping 1", "< ping 1", "< close 1000"))


@pytest.mark.parametrize("ops, message", [
    ([ECHO], "op echo needs a WebSocket, which no op of phase"),
    ([OPEN, "a: {websocket: {send: x, socket: other}}"], "op a needs a WebSocket"),
    ([OPEN, ECHO, WAIT, "both: {parallel: [echo, wait]}"], "the same WebSocket as an op that runs"),
    (["a: {websocket: {}}"], "at least one of connect, send, expect and close"),
    (["a: {websocket: {connect: /}, body: x}"], "body has no effect beside websocket"),
    (["a: {websocket: {connect: /}, verify: {body: x}}"], "a handshake has no body"),
    ([OPEN, "a: {websocket: {expect: x}, verify: {status: 200}}"], "a message has no status"),
    ([OPEN, "a: {websocket: {close: 1006}}"], "nor a code that can be sent"),
    ([OPEN, "a: {websocket: {send: {base64: '*'}}}"], "this is not base64"),
    ([OPEN, "a: {websocket: {send: {text: a, file: b}}}"], "exactly one of text, json"),
    (["a: {websocket: {connect: /, protocols: 'a, b'}}"], "write several as a list"),
])
def test_check_names_a_mistake(tmp_path, ops, message):
    done = run_weft("check", write_workload(tmp_path, workload("ws://127.0.0.1:1", *ops)))
    assert done.returncode != 0 and message in done.stderr
