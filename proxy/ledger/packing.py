"""A record or note as few bytes: MessagePack, deflated. This is a stored format."""

import zlib

from msgspec import Struct, msgpack

_DEFLATED = b"\x01"
"""No map starts with this byte, and 0.1.0 stored plain maps."""
_WINDOW = -13
_COMMON = (
    b"\xaatoolfilter\x82\xa7removed\xa6spared\xaacachesplit\xc3\xaaexperiment\xa3arm\xa7control\xa9treatment"
    b"\xa5edits\x91\xa7encoded\xa6shares\x81\xa6marker\xa0\xa5place\x92\xa7details\xa8revision\xa6rounds<<cg:"
    b"\xaecompact_window\xa9rewritten\xc3\xaacompacting\xc3\xa6anchor\xa4rent\x81\xa5sweep\xcb\xaerevision_marks\xc3"
    b"\xa9decisions\x81\xadrecovery_tool\xc3\xa5reply\xc3\xabbound_turns\x91\xacbound_before\xc3"
    b"gpt-5.-codex claude-haiku-4-5 claude-sonnet-4-5 claude-opus-4- claude-opus-5-5\xabbound_model\xc3"
    b"\xa6thread\xa0\xa4link\xc4\x10\xa5first\xc4\x10\xa9landmarks\x92\xc4\x10\xa5bound\xc3"
    b"\xa6length\xa4root\xd9 \xa6parent\xc4 \xa4head\x81\xa6opened\xc3\xa5model\xa8lifetime\xcd\x0e\x10"
    b"\xa9decisions\x81\xa8lifetime\xa3all\xa8preamble\x93\xce\xa8new_from"
)
"""What most of them hold, which deflate then only points to. Other bytes would need another first byte."""


def pack(value: Struct) -> bytes:
    # A small window and table, since setting them up is most of the time.
    deflate = zlib.compressobj(level=4, wbits=_WINDOW, memLevel=5, zdict=_COMMON)
    return _DEFLATED + deflate.compress(msgpack.encode(value)) + deflate.flush()


def unpack(stored: bytes) -> bytes:
    """Its MessagePack."""
    if not stored.startswith(_DEFLATED):
        return stored
    return zlib.decompressobj(_WINDOW, _COMMON).decompress(stored[1:])
