"""The body that will go upstream: the client's bytes, and the parts that replace some of them."""

from collections.abc import Iterator, Mapping

from proxy.dialects.conversation import Conversation
from proxy.dialects.spans import Patch, Span, dumps, pieces, splice


class Draft:
    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.tools: bytes | None = None
        self.system: bytes | None = None
        self.fields: dict[str, bytes] = {}
        """Other members of the body, changed or new."""
        self.headers: dict[str, str] = {}
        """Sent upstream over the client's own. Names are in lower case."""
        self.marked: set[int] = set()
        """The messages to which we added a cache mark."""
        self.spare_marks = conversation.spare_marks
        self.replaced: dict[int, list[bytes]] = {}
        """What stands in a message's place: nothing, one message or several. It holds the message's new texts."""
        self.appended: list[bytes] = []
        self._without_lead: set[int] = set()
        self._texts: dict[int, Mapping[int, bytes]] = {}

    def copy(self) -> "Draft":
        twin = Draft(self.conversation)
        twin.tools, twin.system, twin.appended = self.tools, self.system, list(self.appended)
        twin.replaced, twin._without_lead = dict(self.replaced), set(self._without_lead)
        twin.fields, twin.headers, twin._texts = dict(self.fields), dict(self.headers), dict(self._texts)
        twin.marked, twin.spare_marks = set(self.marked), self.spare_marks
        return twin

    def set_field(self, name: str, value: object) -> None:
        self.fields[name] = dumps(value)

    def set_header(self, name: str, value: str) -> None:
        self.headers[name.lower()] = value

    def message(self, index: int) -> list[bytes]:
        if index in self.replaced:
            return self.replaced[index]
        return [splice(self.conversation.raw(index), self._text_patches(index, 0))]

    def set_texts(self, index: int, encoded: Mapping[int, bytes]) -> None:
        """Replaces slots of one of the client's messages with JSON strings. Slots that were set before stay so."""
        self._texts[index] = {**self._texts[index], **encoded} if index in self._texts else encoded
        self.replaced.pop(index, None)

    def run(self, messages: range) -> list[bytes]:
        """The items of a run of messages, thinking included."""
        conversation, found = self.conversation, []
        for index in messages:
            if (lead := conversation.leads.get(index)) is not None:
                found += pieces(b"[%s]" % conversation.body[lead : conversation.spans[index][0]].rstrip(b", \t\r\n"))
            found += self.message(index)
        return found

    def replace_run(self, messages: range, replacement: list[bytes]) -> None:
        self.replaced |= {index: [] for index in messages} | {messages.start: replacement}
        self._without_lead.add(messages.start)

    def render(self) -> bytes:
        """With nothing replaced, the very bytes that came."""
        return splice(self.conversation.body, self._patches())

    def _patches(self) -> Iterator[Patch]:
        conversation = self.conversation
        if self.tools is not None and conversation.tools_span:
            yield *conversation.tools_span, self.tools
        if self.system is not None:
            yield *conversation.fields[conversation.dialect.system_key], self.system
        for name, value in self.fields.items():
            if span := conversation.fields.get(name):
                yield *span, value
            else:
                end = conversation.body.rindex(b"}")
                yield end, end, b",%s:%s" % (dumps(name), value)
        for index in self._texts.keys() - self.replaced.keys():
            yield from self._text_patches(index, conversation.spans[index][0])
        for index, replacement in self.replaced.items():
            yield *self._extent(index), b",".join(replacement)
        if self.appended and conversation.messages_span:
            end = conversation.messages_span[1] - 1
            yield end, end, b"," + b",".join(self.appended)

    def _text_patches(self, index: int, offset: int) -> Iterator[Patch]:
        for slot, text in self._texts.get(index, {}).items():
            start, end = self.conversation.messages.slot_span(index, slot)
            yield offset + start, offset + end, text

    def _extent(self, index: int) -> Span:
        start, end = self.conversation.spans[index]
        if not self.replaced[index]:
            return self.conversation.spans[index - 1][1], end
        return (self.conversation.leads.get(index, start) if index in self._without_lead else start), end
