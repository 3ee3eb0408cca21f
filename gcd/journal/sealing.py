"""A Secret's data is stored encrypted, or not at all."""

import os
from base64 import b64decode, b64encode
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from gcd.core.model.objects import Body
from gcd.ports.journal import JournalError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

MIN_KEY_BYTES = 32
MAX_KEY_BYTES = 65536
_NONCE_BYTES = 12
_SEALED = "gcd/sealed"
_PUBLIC = ("apiVersion", "kind", "type", "immutable")


def is_secret(kind: str, body: Body) -> bool:
    return kind == "Secret" or (body.get("kind"), body.get("apiVersion")) == ("Secret", "v1")


def without_data(secret: Body) -> Body:
    """Every annotation goes too: kubectl, kapp, Rancher and others copy the data into theirs."""
    public = {key: secret[key] for key in _PUBLIC if key in secret}
    metadata = secret.get("metadata") or {}
    public["metadata"] = {key: value for key, value in metadata.items() if key != "annotations"}
    return public


class Key:
    """AES-256-GCM. The record's id is authenticated, so data can't move to another record."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._material = _read_key(path)

    @cached_property
    def _cipher(self) -> "AESGCM":
        """Make the cipher at its first use. Its library takes 9 MiB, and only Secrets need it."""
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        derivation = HKDF(SHA256(), length=32, salt=None, info=b"gcd journal 1")
        return AESGCM(derivation.derive(self._material))

    def seal(self, record_id: str, secret: Body) -> Body:
        nonce = os.urandom(_NONCE_BYTES)
        sealed = self._cipher.encrypt(nonce, msgspec.json.encode(secret), record_id.encode())
        return {**without_data(secret), _SEALED: b64encode(nonce + sealed).decode()}

    def unseal(self, record_id: str, stored: Body) -> Body:
        from cryptography.exceptions import InvalidTag

        try:
            sealed = b64decode(stored[_SEALED])
            nonce, text = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
            plain = self._cipher.decrypt(nonce, text, record_id.encode())
        except (InvalidTag, KeyError, TypeError, ValueError):
            raise JournalError(
                f"the key in {self._path} is not the one that encrypted it, "
                "or its record is damaged"
            ) from None
        return msgspec.json.decode(plain, type=Body)


def _read_key(path: str) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_KEY_BYTES + 1)
    except OSError as error:
        raise JournalError(f"can't read the journal's key {path}: {error.strerror}") from None
    # A copy of the key often gains or loses a final newline.
    material = content.strip()
    # Random bytes may themselves begin or end like white space.
    size = len(material if content.isascii() else content)
    if size < MIN_KEY_BYTES or len(content) > MAX_KEY_BYTES:
        raise JournalError(
            f"the journal's key {path} must hold {MIN_KEY_BYTES} to {MAX_KEY_BYTES} random "
            "characters or bytes; `openssl rand -base64 32` makes one"
        )
    return material
