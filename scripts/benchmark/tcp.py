"""CPU a message through a TCP listener, beside HAProxy in TCP mode. The messages are HTTP's, which
neither of the two reads."""

import contextlib
import json

import servers
from measuring import cpu_per_request, in_turns
from servers import FOLDER, MEASURED_CPU, OTHER_CPU, Server, free_port, on


def weft(upstream: int) -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    (path := FOLDER / f"{port}.yaml").write_text(json.dumps({
        "admin": f"127.0.0.1:{free_port()}",
        "listeners": [{"address": f"127.0.0.1:{port}", "tcp": "app"}],
        "upstreams": {"app": f"127.0.0.1:{upstream}"}}))
    return servers.running(on(MEASURED_CPU, servers.WEFT, "serve", path), port)


def haproxy(upstream: int, splices: bool) -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    (path := FOLDER / f"{port}.conf").write_text("\n".join([
        "global", "nbthread 1", "maxconn 1000", "maxpipes 128",
        "listen relay", "mode tcp", "timeout connect 5s", "timeout client 1h", "timeout server 1h",
        "option splice-response" if splices else "",
        f"bind 127.0.0.1:{port}", f"server app 127.0.0.1:{upstream}", ""]))
    return servers.running(on(MEASURED_CPU, "haproxy", "-db", "-f", path), port)


def relaying(client: str, count: int, rounds: int, body_size: int = 13) -> dict[str, list[float]]:
    """HAProxy is told to splice only where the answers are large."""
    with servers.bare(OTHER_CPU, "answer", body_size) as upstream, weft(upstream.port) as own, \
            haproxy(upstream.port, splices=body_size >= 64 << 10) as peer:
        return in_turns(rounds, {"weft": own, "haproxy": peer},
                        lambda server: cpu_per_request(server, client, count))
