"""CPU a proxied request over HTTP/3. Debian 12's nginx and HAProxy lack it, so these are Debian
13's, run by that release's loader."""

import contextlib
import json

import servers
from measuring import HEADERS, in_turns, weft_load
from servers import BUILD, FOLDER, MEASURED_CPU, OTHER_CPU, Server, free_port, identity, on

TRIXIE = BUILD / "downloads/trixie"

# What turns HTTP/3 on in a peer's configuration, with the settings that its manual gives for speed.
EDITS = {
    "nginx": {"ssl http2;": "ssl; listen 127.0.0.1:@TLS_PORT@ quic reuseport; quic_gso on;"},
    "haproxy": {
        "global": "global\n    limited-quic",
        "h2,http/1.1": "h2\n    bind quic4@127.0.0.1:@TLS_PORT@ ssl crt @IDENTITY@ alpn h3"},
}


def trixie_peer(name: str, upstream: int) -> contextlib.AbstractContextManager[Server]:
    loader = next(TRIXIE.glob("libc6/usr/lib/*/ld-linux*"))
    libraries = ":".join(map(str, TRIXIE.glob("*/usr/lib/*-linux-gnu")))
    return servers.peer(name, upstream, edits=EDITS[name], program=(
        loader, "--library-path", libraries, TRIXIE / name / "usr/sbin" / name))


def caddy(upstream: int) -> contextlib.AbstractContextManager[Server]:
    """It has no admin port and manages no certificate, so it calls nobody."""
    port = free_port()
    path = FOLDER / f"{port}.json"
    path.write_text(json.dumps({
        "admin": {"disabled": True, "config": {"persist": False}},
        "storage": {"module": "file_system", "root": str(FOLDER / "caddy")},
        "apps": {
            "tls": {"disable_ocsp_stapling": True, "certificates": {
                "load_files": [{"certificate": str(identity()), "key": str(identity())}]}},
            "http": {"servers": {"proxy": {
                "listen": [f"127.0.0.1:{port}"],
                "automatic_https": {"disable": True},
                "tls_connection_policies": [{"default_sni": "localhost"}],
                "routes": [{"handle": [{
                    "handler": "reverse_proxy",
                    "upstreams": [{"dial": f"127.0.0.1:{upstream}"}],
                    "transport": {"protocol": "http",
                                  "keep_alive": {"max_idle_conns_per_host": 1024}}}]}]}}}}}))
    home = (f"{name}={FOLDER}" for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"))
    return servers.running(on(MEASURED_CPU, "env", *home, "caddy", "run", "--config", path),
                           port, port)


def proxying(flags: str, count: int, rounds: int, body_size: int = 13) -> dict[str, list[float]]:
    """Debian's h2load has no HTTP/3, so the client is `weft load`, with these flags."""
    def cpu_per_request(server: Server) -> float:
        began = server.cpu_us()
        weft_load(OTHER_CPU, server.url(tls=True), f"--h3 -k -n{count} {flags}", *HEADERS)
        return (server.cpu_us() - began) / count

    with servers.bare(OTHER_CPU, "answer", body_size) as upstream, contextlib.ExitStack() as stack:
        subjects = {
            "weft": stack.enter_context(
                servers.weft([{"proxy": "app"}], upstream.port, http3=True)),
            "caddy": stack.enter_context(caddy(upstream.port)),
            **{name: stack.enter_context(trixie_peer(name, upstream.port)) for name in EDITS}}
        samples = in_turns(rounds, subjects, cpu_per_request)
    return samples
