"""Takes JSON apart and puts it together as text, so that numbers and escapes stay as they were written."""

import msgspec

_UNREADABLE = (msgspec.DecodeError, RecursionError, UnicodeError)
_fields = msgspec.json.Decoder(dict[str, msgspec.Raw])
_items = msgspec.json.Decoder(list[msgspec.Raw])


def is_json_shaped(text: str) -> bool:
    text = text.strip()
    return text[:1] + text[-1:] in ("{}", "[]")


def minified(text: str) -> str | None:
    """None unless the text is exactly one JSON document."""
    try:
        return msgspec.json.format(text, indent=-1)
    except _UNREADABLE:
        return None


def quoted(text: str) -> str:
    return msgspec.json.encode(text).decode()


def unquoted(value: str) -> str | None:
    try:
        return msgspec.json.decode(value, type=str)
    except _UNREADABLE:
        return None


def items_of(array: str) -> list[str]:
    return [bytes(item).decode() for item in _items.decode(array)]


def fields_of(document: str) -> dict[str, str] | None:
    """None unless `object_of` gives this minified object back, which a repeated key prevents."""
    try:
        fields = {key: bytes(value).decode() for key, value in _fields.decode(document).items()}
    except _UNREADABLE:
        return None
    return fields if object_of(fields) == document else None


def object_of(fields: dict[str, str]) -> str:
    return "{" + ",".join(f"{quoted(key)}:{value}" for key, value in fields.items()) + "}"
