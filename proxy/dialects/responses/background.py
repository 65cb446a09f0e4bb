"""Responses that go on after their request has ended, and are fetched later."""

from proxy.dialects import sse
from proxy.dialects.conversation import Conversation
from proxy.dialects.replies import Reply
from proxy.dialects.responses.replies import UNFINISHED
from proxy.dialects.spans import Json
from proxy.dialects.usage import read_usage
from proxy.usage import Billed


def running_id(conversation: Conversation, reply: Reply) -> str:
    """The id of a response that the provider is still working on, or nothing."""
    running = reply.document.get("status") in UNFINISHED and conversation.value("background") is True
    return str(reply.document.get("id") or "") if running else ""


class Fetched:
    """Is fed a fetched response, whole or as a stream."""

    def __init__(self) -> None:
        self._splitter, self._whole = sse.Splitter(), bytearray()
        self._response: Json = {}

    def feed(self, chunk: bytes, *, streamed: bool) -> None:
        if streamed:
            self._take(self._splitter.feed(chunk))
        else:
            self._whole += chunk

    def _take(self, events: list[sse.Event]) -> None:
        for event in events:
            if isinstance(response := event.json().get("response"), dict):
                self._response = response

    def billed(self) -> Billed | None:
        """None until it has ended and shows its usage."""
        self._take(self._splitter.flush())
        response = self._response or sse.Event(b"", bytes(self._whole)).json()
        billed = read_usage("responses", response.get("usage"), response)
        return billed if billed.usage and response.get("status") not in UNFINISHED else None
