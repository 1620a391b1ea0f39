"""Upstreams on Unix sockets."""

import contextlib
import subprocess

from support.ports import free_port, is_listening
from support.tools import find_tool
from support.waiting import PATIENCE, eventually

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
