"""Seals a record under a secret that only the holder of its conversation can derive."""

import hashlib
import os

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_NONCE_BYTES = 12


def secret(salt: bytes, *parts: bytes) -> bytes:
    return hashlib.blake2b(b"\0".join(parts), key=salt, digest_size=32).digest()


def row_id(secret: bytes) -> str:
    return hashlib.blake2b(secret, person=b"row id", digest_size=16).hexdigest()


def _cipher(secret: bytes) -> AESGCM:
    return AESGCM(hashlib.blake2b(secret, person=b"row key", digest_size=32).digest())


def seal(secret: bytes, plain: bytes) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + _cipher(secret).encrypt(nonce, plain, None)


def unseal(secret: bytes, sealed: bytes) -> bytes:
    return _cipher(secret).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
