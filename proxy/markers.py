"""Markers, and the tool that redeems them. Threads in progress depend on these bytes, so they can never change."""

import hashlib
import re

EXPAND_TOOL = "context_guru_expand"
EXPAND_DESCRIPTION = "Returns the full original text behind a <<cg:ID>> marker."
EXPAND_SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
GONE = "That text is gone; run the call again."

MARKER = re.compile(r"<<cg:([A-Za-z0-9_-]{1,64})>>")
_ID = re.compile(r"\s*(?:<<)?(?:cg:)?([A-Za-z0-9_-]{1,64})(?:>>)?\s*")


def marker_id(original: str) -> str:
    return hashlib.sha256(original.encode(errors="surrogatepass")).hexdigest()[:16]


def marker(identifier: str, *, brief: bool = False) -> str:
    """`brief` leaves the hint to the note around the marker, or to the tool's description."""
    return f"<<cg:{identifier}>>" + ("" if brief else f" [full output: call {EXPAND_TOOL}]")


def asked_id(value: object) -> str:
    """The id in what a model passed, which may be the whole marker. Empty if there is none."""
    if not isinstance(value, str):
        return ""
    match = MARKER.search(value[:500]) or _ID.fullmatch(value[:500])
    return match[1] if match else ""
