"""Upstreams on Unix sockets, and those that want the PROXY protocol."""

import contextlib
import json
import subprocess

import pytest

from support.http1 import request
from support.ports import free_port, is_listening
from support.tools import find_tool
from support.waiting import PATIENCE, eventually
from support.weft import run_weft

NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    server {{ listen {listen}; return 200 "{answer}"; }}
    server {{ listen 127.0.0.1:{ready_port}; }}
}}
"""


@contextlib.contextmanager
def nginx(directory, listen, answer):
    ready_port = free_port()
    (directory / "nginx.conf").write_text(
        NGINX_CONFIG.format(listen=listen, answer=answer, ready_port=ready_port))
    process = subprocess.Popen(
        [find_tool("nginx"), "-e", "stderr", "-p", directory, "-c", "nginx.conf"])
    try:
        eventually(lambda: is_listening(ready_port), "nginx to listen")
        yield
    finally:
        process.terminate()
        process.wait(PATIENCE)


def test_a_unix_socket_is_refused_until_its_server_makes_it(launch, tmp_path):
    address = f"unix:{tmp_path}/s"
    weft = launch.proxy(address)
    answer = weft.ask()
    assert answer.status == 502
    assert "error=connection_refused" in dict(answer.fields)["Proxy-Status"]
    with nginx(tmp_path, address, "$host"):
        assert weft.ask().body == b"weft.test"
    weft.await_metric("weft_upstream_attempts_total", 1, server=address, result="success")


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_nginx_learns_each_client_from_the_proxy_protocol(launch, tmp_path, version):
    address = f"127.0.0.1:{free_port()}"
    weft = launch.proxy(address, upstream={"proxy_protocol": version})
    told = "$proxy_protocol_addr $proxy_protocol_port $proxy_protocol_server_port"
    with nginx(tmp_path, f"{address} proxy_protocol", told):
        for client in [weft.connect(), weft.connect()] * 2:
            host, port = client.socket.getsockname()
            assert client.ask(request()).body.decode() == f"{host} {port} {weft.port}"


def test_the_proxy_protocol_is_refused_with_http2(tmp_path):
    path = tmp_path / "weft.yaml"
    path.write_text(json.dumps({
        "listeners": [{"address": "127.0.0.1:1"}], "routes": [{"proxy": "app"}],
        "upstreams": {
            "app": {"servers": ["127.0.0.1:2"], "protocol": "h2", "proxy_protocol": "v2"}}}))
    result = run_weft("check", path)
    assert result.returncode == 2 and "cannot go with protocol h2" in result.stderr
