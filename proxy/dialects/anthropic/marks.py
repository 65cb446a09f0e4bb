"""Places and moves `cache_control` marks."""

from proxy.cachemodel.lifetimes import HOUR
from proxy.dialects.anthropic.replies import kind_of
from proxy.dialects.draft import Draft
from proxy.dialects.spans import array, dumps, items, loads, locate, members, pieces, splice, with_member

_KEY = "cache_control"


def mark_for(lifetime: int) -> bytes:
    return dumps({"type": "ephemeral"} | ({"ttl": "1h"} if lifetime > 300 else {}))


def blocks_of(message: bytes) -> list[bytes]:
    start, end = locate(message, ["content"])
    if message.startswith(b'"', start):
        return [b'{"type":"text","text":%s}' % message[start:end]]
    return pieces(message, (start, end))


def with_mark(message: bytes, mark: bytes) -> bytes | None:
    """Marks the last block that can carry a mark. None if there is none, or if the content is a plain string."""
    content = members(message).get("content")
    if not content or not message.startswith(b"[", content[0]):
        return None
    for start, end in reversed(items(message, content)):
        if kind_of(loads(block := message[start:end])) not in ("thought", "blank"):
            return splice(message, [(start, end, with_member(block, _KEY, mark))])
    return None


def add(draft: Draft, index: int, lifetime: int) -> bool:
    """False if no mark is spare, or the message has one or cannot take one."""
    taken = index in draft.marked or any(at == index for at, _ in draft.conversation.message_marks)
    parts = draft.message(index) if draft.spare_marks and not taken else []
    marked = with_mark(parts[-1], mark_for(lifetime)) if parts else None
    if marked:
        draft.replaced[index] = [*parts[:-1], marked]
        draft.marked.add(index)
        draft.spare_marks -= 1
    return bool(marked)


def take_last(draft: Draft) -> bytes | None:
    """Takes the last mark out of the messages. An automatic mark moves by itself."""
    if draft.conversation.value(_KEY):
        return None
    if draft.appended:
        draft.appended[-1], mark = _without_last_mark(draft.appended[-1])
        return mark
    for index in reversed(range(len(draft.conversation.messages))):
        if (parts := draft.message(index)) and _KEY.encode() in parts[-1]:
            unmarked, mark = _without_last_mark(parts[-1])
            if mark:
                draft.replaced[index] = [*parts[:-1], unmarked]
                return mark
    return None


def _without_last_mark(message: bytes) -> tuple[bytes, bytes | None]:
    blocks = blocks_of(message)
    for at in reversed(range(len(blocks))):
        if mark := loads(blocks[at]).get(_KEY):
            blocks[at] = with_member(blocks[at], _KEY, None)
            return with_member(message, "content", array(blocks)), dumps(mark)
    return message, None


def borrow_from_system(draft: Draft) -> None:
    """Takes out the first mark of the system prompt."""
    blocks = pieces(draft.system or draft.conversation.system.raw)
    first = next(at for at, block in enumerate(blocks) if loads(block).get(_KEY))
    blocks[first] = with_member(blocks[first], _KEY, None)
    draft.system = array(blocks)
    draft.spare_marks += 1


def split_system(draft: Draft, block: int, offset: int) -> None:
    """Cuts a block of the system prompt in two. Its mark, if it has one, stays with the first half."""
    raw, text = draft.conversation.system.raw, draft.conversation.system.blocks[block]
    start, end = locate(raw, [block])
    stable = with_member(raw[start:end], "text", dumps(text[:offset]))
    draft.system = splice(raw, [(start, end, stable + b"," + dumps({"type": "text", "text": text[offset:]}))])


def lengthen(draft: Draft, *, messages: bool) -> None:
    """Asks for an hour at the marks of the tools and the system prompt, and perhaps at those of the messages."""
    conversation = draft.conversation
    if conversation.tools.marks:
        draft.tools = _for_an_hour(draft.tools or conversation.tools.raw)
    if conversation.system.marks:
        draft.system = _for_an_hour(draft.system or conversation.system.raw)
    if messages:
        for index in {*draft.replaced, *(index for index, _ in conversation.message_marks)}:
            draft.replaced[index] = [_for_an_hour(message) for message in draft.message(index)]
        if conversation.value(_KEY):
            draft.fields[_KEY] = mark_for(HOUR)


def _for_an_hour(raw: bytes) -> bytes:
    marks = _marks_in(raw, (0, len(raw))) if _KEY.encode() in raw else []
    return splice(raw, [(*span, mark_for(HOUR)) for span in marks])


def _marks_in(raw: bytes, span: tuple[int, int]) -> list[tuple[int, int]]:
    """Follows `content` only: a tool's input or schema may have a key of the same name."""
    if raw.startswith(b"[", span[0]):
        return [mark for item in items(raw, span) for mark in _marks_in(raw, item)]
    if not raw.startswith(b"{", span[0]):
        return []
    fields = members(raw, span)
    own = [fields[_KEY]] if _KEY in fields and raw.startswith(b"{", fields[_KEY][0]) else []
    return own + (_marks_in(raw, fields["content"]) if "content" in fields else [])
