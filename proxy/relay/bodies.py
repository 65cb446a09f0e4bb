"""Request bodies: their size limit and their encodings."""

import io
import zlib

import brotli
import zstandard

from proxy.errors import Refused

MAX_BODY_BYTES = 32 << 20
ENCODINGS = ("gzip", "deflate", "br", "zstd", "identity")
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class TooLarge(Refused):
    def __init__(self, limit: int) -> None:
        super().__init__(413, "request_too_large", f"The request body is over the limit of {limit >> 20} MiB.")
        self.limit = limit


def decode(body: bytes, encoding: str, limit: int = MAX_BODY_BYTES) -> bytes:
    """A body that cannot be decoded is returned as it is; it will not parse, and so goes upstream as it came."""
    try:
        match encoding.strip().lower():
            case "gzip" | "deflate":
                decoded = zlib.decompressobj(_GZIP_OR_ZLIB).decompress(body, limit + 1)
            case "zstd":
                reader = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(body), read_across_frames=True)
                decoded = reader.read(limit + 1)
            case "br":
                decoded = brotli.Decompressor().process(body, output_buffer_limit=limit + 1)
            case _:
                return body
    except (zlib.error, zstandard.ZstdError, brotli.error):
        return body
    if len(decoded) > limit:
        raise TooLarge(limit)
    return decoded
