"""SHA-256 of a value as compact JSON with sorted keys. Ledger keys are made of these, so they can never change."""

import hashlib
import json
from collections.abc import Callable

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode
_SLICE = 1 << 16


def digest_of(value: object, *, size: int = 0) -> bytes:
    """`size` is roughly that of its JSON."""
    if size <= _SLICE:
        return hashlib.sha256(_encode(value).encode()).digest()
    digest = hashlib.sha256()
    _write(value, digest.update)
    return digest.digest()


def _write(value: object, write: Callable[[bytes], None]) -> None:
    """In pieces, because one call of the encoder on a huge text holds up every other request until it returns."""
    if isinstance(value, str) and len(value) > _SLICE:
        write(b'"')
        for start in range(0, len(value), _SLICE):
            write(_encode(value[start : start + _SLICE])[1:-1].encode())
        write(b'"')
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            write(b"," if index else b"[")
            _write(item, write)
        write(b"]")
    elif isinstance(value, dict) and value:
        for index, key in enumerate(sorted(value)):
            write(b"%s%s:" % (b"," if index else b"{", _encode(key).encode()))
            _write(value[key], write)
        write(b"}")
    else:
        write(_encode(value).encode())
