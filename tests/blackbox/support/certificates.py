"""A certificate authority that lasts for one run of the tests."""

import ipaddress
import itertools
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

ECDSA = ("ec", "-pkeyopt", "ec_paramgen_curve:P-256")
RSA = ("rsa:2048",)

_numbers = itertools.count()


@dataclass(frozen=True)
class Certificate:
    cert: Path
    key: Path

    @property
    def config(self) -> dict[str, str]:
        """An item for a listener's `certificates`."""
        return {"cert": str(self.cert), "key": str(self.key)}

    @property
    def der(self) -> bytes:
        """Without its chain."""
        return ssl.PEM_cert_to_DER_cert(
            self.cert.read_text().partition(ssl.PEM_FOOTER)[0] + ssl.PEM_FOOTER)

    def server_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert, self.key)
        return context


def openssl(*arguments: object, stdin: bytes = b"") -> bytes:
    return subprocess.run(["openssl", *map(str, arguments)], input=stdin, check=True,
                          capture_output=True).stdout


def _alternative_name(name: str) -> str:
    try:
        return f"IP:{ipaddress.ip_address(name)}"
    except ValueError:
        return f"DNS:{name}"


class Authority:
    """With a parent it is an intermediate, and what it issues comes with its chain."""

    def __init__(self, directory: Path, parent: "Authority | None" = None) -> None:
        self._directory = directory
        self._own = self._create(f"/CN=authority {next(_numbers)}", parent, ECDSA,
                                 "-addext", "keyUsage=critical,keyCertSign,digitalSignature")
        self.cert = self._own.cert
        self._chain: bytes = self.cert.read_bytes() + parent._chain if parent else b""
        self.localhost = self.issue("localhost", "127.0.0.1", "::1")

    def issue(self, *names: str, subject: str = "", key: tuple[str, ...] = ECDSA,
              expired: bool = False) -> Certificate:
        """With no names, it has only its subject."""
        options = ["-addext", "basicConstraints=CA:FALSE"]
        if names:
            options += ["-addext", "subjectAltName=" + ",".join(map(_alternative_name, names))]
        subject = subject or f"/CN={names[0]}"
        made = self._create(subject, self, key, *options)
        if expired:
            wish = openssl("req", "-new", "-key", made.key, "-subj", subject, *options)
            openssl("x509", "-req", "-copy_extensions", "copy", "-days", 0, "-out", made.cert,
                    *self._signing, stdin=wish)
        made.cert.write_bytes(made.cert.read_bytes() + self._chain)
        return made

    def client_context(self, identity: Certificate | None = None) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.cert)
        if identity:
            context.load_cert_chain(identity.cert, identity.key)
        return context

    @property
    def _signing(self) -> tuple[object, ...]:
        return "-CA", self._own.cert, "-CAkey", self._own.key

    def _create(self, subject: str, issuer: "Authority | None", key: tuple[str, ...],
                *options: str) -> Certificate:
        stem = self._directory / f"certificate-{next(_numbers)}"
        made = Certificate(stem.with_suffix(".pem"), stem.with_suffix(".key"))
        openssl("req", "-x509", "-newkey", *key, "-noenc", "-days", 2, "-utf8", "-subj", subject,
                "-out", made.cert, "-keyout", made.key, *(issuer._signing if issuer else ()),
                *options)
        return made


def secured(*certificates: Certificate, **settings: object) -> dict[str, object]:
    """A listener that presents these, with more keys for its `tls`."""
    return {"tls": {"certificates": [each.config for each in certificates], **settings}}
