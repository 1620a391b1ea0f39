"""An issuer of JSON Web Tokens."""

import functools
import json
import time
from typing import Any

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from jwt.utils import base64url_encode

_CURVES = {"ES256": ec.SECP256R1, "ES384": ec.SECP384R1, "ES512": ec.SECP521R1}


@functools.cache
def _rsa_key(bits: int) -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(65537, bits)


class Key:
    """All RSA keys of one size are the same key, as they take long to make."""

    def __init__(self, kind: str = "ES256", kid: str | None = "k1", bits: int = 2048) -> None:
        self.algorithm, self.kid = "EdDSA" if kind.startswith("Ed") else kind, kid
        self.private: Any = (ec.generate_private_key(_CURVES[kind]()) if kind in _CURVES else
                             ed25519.Ed25519PrivateKey.generate() if kind == "Ed25519" else
                             ed448.Ed448PrivateKey.generate() if kind == "Ed448" else
                             _rsa_key(bits))
        self._signer = jwt.algorithms.get_default_algorithms()[self.algorithm]

    def jwk(self, **members: object) -> dict[str, object]:
        return {**json.loads(self._signer.to_jwk(self.private.public_key())), "kid": self.kid,
                **members}

    def pem(self) -> str:
        return self.private.public_key().public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()

    def sign(self, claims: str, **header: object) -> str:
        """Exactly this text, which need not be JSON."""
        header = {"alg": self.algorithm, **({"kid": self.kid} if self.kid else {}), **header}
        signed = b".".join(base64url_encode(part.encode()) for part in (json.dumps(header), claims))
        return (signed + b"." + base64url_encode(self._signer.sign(signed, self.private))).decode()

    def token(self, **claims: object) -> str:
        """A claim of None is left out."""
        claims = {"iss": "sso", "aud": "shop", "sub": "ada", "exp": time.time() + 600, **claims}
        return self.sign(json.dumps({name: value for name, value in claims.items()
                                     if value is not None}))


def jwks(*keys: Key) -> str:
    return json.dumps({"keys": [key.jwk() for key in keys]})


def bearer(token: str) -> str:
    return f"Authorization: Bearer {token}"
