"""A certificate authority that lasts for one run of the tests."""

import ipaddress
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Certificate:
    cert: Path
    key: Path

    @property
    def config(self) -> dict[str, str]:
        """An item for a listener's `certificates`."""
        return {"cert": str(self.cert), "key": str(self.key)}

    def server_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert, self.key)
        return context


def _alternative_name(name: str) -> str:
    try:
        return f"IP:{ipaddress.ip_address(name)}"
    except ValueError:
        return f"DNS:{name}"


class Authority:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._root = self._create("authority")
        self.cert = self._root.cert
        self.localhost = self.issue("localhost", "127.0.0.1", "::1")

    def issue(self, *names: str) -> Certificate:
        return self._create(
            names[0], "-CA", str(self._root.cert), "-CAkey", str(self._root.key),
            "-addext", "basicConstraints=CA:FALSE",
            "-addext", "subjectAltName=" + ",".join(map(_alternative_name, names)))

    def client_context(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.cert)

    def _create(self, name: str, *options: str) -> Certificate:
        made = Certificate(self._directory / f"{name}.pem", self._directory / f"{name}.key")
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-noenc", "-days", "2", "-subj", f"/CN={name}", "-out", str(made.cert),
             "-keyout", str(made.key), *options],
            check=True, capture_output=True)
        return made
