"""A session as an object: gzipped JSON lines, one request in each, as /api/requests/{id} gives it."""

import gzip
import hashlib
import json
import zlib
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from dashboard.archive import ArchiveDamaged
from proxy.caller import LOCAL_TENANT

Detail = dict[str, Any]
ROOT = "archive"
_LONGEST_NAME = 200


def _name(text: str) -> str:
    """One path segment, whatever an imported session was called. No quoted text starts with `%-`."""
    name = quote(text, safe=":@")
    fits = name.strip(".") and len(name) <= _LONGEST_NAME
    return name if fits else f"%-{hashlib.sha256(text.encode()).hexdigest()[:32]}"


def directory_of(tenant: str) -> str:
    return f"{ROOT}/{'_single' if tenant == LOCAL_TENANT else _name(tenant)}"


def path_of(tenant: str, session: str, last_ts: int, *, full: bool) -> str:
    month = datetime.fromtimestamp(last_ts / 1000, UTC)
    return f"{directory_of(tenant)}/{month:%Y/%m}/{_name(session)}.{'full' if full else 'content'}.jsonl.gz"


def pack(requests: Iterable[Detail]) -> bytes:
    return gzip.compress(b"".join(json.dumps(each).encode() + b"\n" for each in requests), compresslevel=6)


def unpack(content: bytes) -> list[Detail]:
    try:
        return [json.loads(line) for line in gzip.decompress(content).splitlines()]
    except (OSError, EOFError, ValueError, zlib.error):
        raise ArchiveDamaged("Cold storage returned a damaged copy of this session.") from None


def merged(archived: Iterable[Detail], local: Iterable[Detail]) -> list[Detail]:
    """Oldest first. A request that is in both is taken as archived, because the local one may have lost its text."""
    by_key = {(each["ts"], each["id"]): each for source in (local, archived) for each in source}
    return [by_key[key] for key in sorted(by_key)]
