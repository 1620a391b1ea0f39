"""ACME authorities on loopback: Pebble, and a scripted one for what Pebble does not do."""

import base64
import contextlib
import datetime
import http.server
import json
import ssl
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.certificates import Authority
from support.http1 import connect
from support.ports import free_port, is_listening
from support.tools import curl, find_tool
from support.waiting import eventually

Reply = tuple[int, dict[str, str], Any]  # the status, headers, and JSON or bytes


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def decode(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")


def unverified() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def presented(port: int, name: str, tls: ssl.SSLContext | None = None) -> x509.Certificate | None:
    """None if the handshake fails."""
    try:
        with connect(port, tls=tls or unverified(), server_name=name) as client:
            assert isinstance(client.socket, ssl.SSLSocket)
            return x509.load_der_x509_certificate(client.socket.getpeercert(True) or b"")
    except (ssl.SSLError, ConnectionError):
        return None


@contextlib.contextmanager
def _running(port: int, program: str, *arguments: object, **env: str) -> Iterator[None]:
    with subprocess.Popen([find_tool(program), *map(str, arguments)], env=env) as process:
        try:
            eventually(lambda: is_listening(port), f"{program} to listen")
            yield
        finally:
            process.kill()


class Pebble:
    """Every name leads to 127.0.0.1, where it validates on `http_port` and `tls_port`."""

    def __init__(self, folder: Path, authority: Authority, cleanups: contextlib.ExitStack,
                 **settings: object) -> None:
        port, management, dns, dns_management = (free_port() for _ in range(4))
        self.http_port, self.tls_port = free_port(), free_port()
        (folder / "pebble.json").write_text(json.dumps({"pebble": {
            "listenAddress": f"127.0.0.1:{port}",
            "managementListenAddress": f"127.0.0.1:{management}",
            "certificate": str(authority.localhost.cert),
            "privateKey": str(authority.localhost.key),
            "httpPort": self.http_port, "tlsPort": self.tls_port, **settings}}))
        cleanups.enter_context(_running(
            dns_management, "pebble-challtestsrv", f"-dns01=127.0.0.1:{dns}", "-defaultIPv6=",
            f"-management=127.0.0.1:{dns_management}", "-http01=", "-https01=", "-tlsalpn01="))
        cleanups.enter_context(_running(
            port, "pebble", "-config", folder / "pebble.json", "-strict",
            f"-dnsserver=127.0.0.1:{dns}", PEBBLE_VA_NOSLEEP="1", PEBBLE_AUTHZREUSE="0"))
        eventually(lambda: is_listening(management))
        self.config = {"directory": f"https://127.0.0.1:{port}/dir", "ca": str(authority.cert),
                       "storage": str(folder / "state")}
        self.trust = ssl.create_default_context(
            cadata=curl("--cacert", authority.cert, f"https://127.0.0.1:{management}/roots/0"))


def problem(status: int, kind: str, **headers: str) -> Reply:
    return status, {name.replace("_", "-"): value for name, value in headers.items()}, {
        "type": f"urn:ietf:params:acme:error:{kind}", "detail": f"scripted {kind}"}


class Scripted:
    """Checks no signature, and validates nothing: a challenge is valid unless `is_holding`.

    `interfere` sees each request's step and subject, and may give a reply in place of the usual.
    """

    def __init__(self, folder: Path) -> None:
        self.interfere: Callable[[str, str], Reply | None] = lambda step, subject: None
        self.advise: Callable[[str], Reply] | None = None
        self.life, self.is_holding = 90 * 86400, False
        self.seen: list[tuple[str, float, Any]] = []  # the step, the time and the payload
        self.issued: list[x509.Certificate] = []
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._answered: set[str] = set()
        self._ready: dict[str, bytes] = {}
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self._server.socket.listen(64)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.config = {"directory": f"{self.url}/directory", "storage": str(folder / "state")}
        self.folder = folder / f"state/acme/127.0.0.1:{self._server.server_port}_directory"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def times(self, step: str) -> list[float]:
        return [when for each, when, _ in self.seen if each == step]

    def payloads(self, step: str) -> list[Any]:
        return [payload for each, _, payload in self.seen if each == step]

    def id_of(self, certificate: x509.Certificate) -> str:
        serial = certificate.serial_number
        return f"{encode(b'issuer')}.{encode(serial.to_bytes(serial.bit_length() // 8 + 1, 'big'))}"

    def issue(self, name: str, key: Any) -> bytes:
        now = datetime.datetime.now(datetime.timezone.utc)
        certificate = (
            x509.CertificateBuilder().subject_name(x509.Name([])).public_key(key)
            .issuer_name(x509.Name.from_rfc4514_string("CN=scripted"))
            .serial_number(0x8000 + len(self.issued)).not_valid_before(now)
            .not_valid_after(now + datetime.timedelta(seconds=self.life))
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), True)
            .add_extension(x509.AuthorityKeyIdentifier(b"issuer", None, None), False)
            .sign(self._key, hashes.SHA256()))
        self.issued.append(certificate)
        return certificate.public_bytes(serialization.Encoding.PEM)

    def _order(self, name: str) -> Reply:
        status = "ready" if name in self._answered else "pending"
        return 200, {"Location": f"{self.url}/order/{name}"}, {
            "status": status, "authorizations": [f"{self.url}/authorization/{name}"],
            "finalize": f"{self.url}/finalize/{name}"}

    def _usual(self, step: str, name: str, payload: Any) -> Reply:
        if step == "directory":
            steps = ["newNonce", "newAccount", "newOrder"] + ["renewalInfo"] * bool(self.advise)
            return 200, {}, {each: f"{self.url}/{each}" for each in steps}
        if step == "renewalInfo" and self.advise:
            return self.advise(name)
        if step == "newOrder":
            self._answered.discard(name)
        if step in ("newOrder", "order"):
            return self._order(name)
        if step == "challenge":
            self._answered.add(name)
        if step == "authorization":
            is_valid = name in self._answered and not self.is_holding
            return 200, {}, {"status": "valid" if is_valid else "pending", "challenges": [
                {"type": kind, "status": "pending", "token": "token",
                 "url": f"{self.url}/challenge/{name}"} for kind in ("http-01", "tls-alpn-01")]}
        if step == "finalize":
            wish = x509.load_der_x509_csr(decode(payload["csr"]))
            self._ready[name] = self.issue(name, wish.public_key())
            return 200, {}, {"status": "valid", "certificate": f"{self.url}/certificate/{name}"}
        if step == "certificate":
            return 200, {}, self._ready[name]
        return 200, {"Location": f"{self.url}/account"}, {}

    def _reply(self, path: str, body: bytes) -> Reply:
        step, _, subject = path[1:].partition("/")
        payload = json.loads(decode(json.loads(body)["payload"]) or "null") if body else None
        subject = payload["identifiers"][0]["value"] if step == "newOrder" and payload else subject
        self.seen.append((step, time.time(), payload))
        return self.interfere(step, subject) or self._usual(step, subject, payload)

    def _handler(self) -> type[http.server.BaseHTTPRequestHandler]:
        reply = self._reply

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                status, headers, body = reply(
                    self.path, self.rfile.read(int(self.headers["Content-Length"] or 0)))
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response_only(status)
                for name, value in {**headers, "Replay-Nonce": str(time.time_ns()),
                                    "Content-Length": str(len(body))}.items():
                    self.send_header(name, value)
                with contextlib.suppress(ConnectionError):
                    self.end_headers()
                    self.wfile.write(b"" if self.command == "HEAD" else body)

            do_HEAD = do_POST = do_GET

        return Handler
