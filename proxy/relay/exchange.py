"""One request's rounds upstream, joined into the one reply that the client sees. It does no network I/O.

exchange = Exchange(pipeline.ledger, pipeline.prepare(request))
while True:
    exchange.take_whole(post(exchange.body))    # or open_stream(), then feed() with each chunk
    if not exchange.next_round():
        break
reply = exchange.conclude()
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from proxy.accounting.completed import Completed, Delivery
from proxy.dialects import sse
from proxy.dialects.replies import Reply, Stream
from proxy.dialects.rounds import HiddenCall, Position, Round
from proxy.dialects.spans import Unparsable, dumps, loads
from proxy.ledger.ledger import Ledger
from proxy.markers import asked_id
from proxy.pipeline.lineage import binds_anew, is_opening
from proxy.pipeline.originals import Originals
from proxy.pipeline.replies import commit_reply, commit_unfinished
from proxy.pipeline.request import Prepared

log = logging.getLogger(__name__)

MAX_HIDDEN_ROUNDS = 3
_GAVE_UP = f"[context-guru: stopped after {MAX_HIDDEN_ROUNDS} recoveries in a row. Ask me to continue.]"
_NONSENSE = (Unparsable, AttributeError, LookupError, TypeError, ValueError)


class Exchange:
    def __init__(self, ledger: Ledger, prepared: Prepared, *, ask_for_usage: bool = False) -> None:
        self.prepared = prepared
        self.replies: list[Reply] = []
        self.rounds: list[Round] = []
        self.recovered: list[str] = []
        self.stream: Stream | None = None
        self._ledger, self._dialect = ledger, prepared.request.dialect
        self._hide = bool(prepared.shaped and prepared.shaped.offer.recovers)
        self._draft = prepared.shaped.draft.copy() if prepared.shaped and self._hide else None
        self._splitter = sse.Splitter()
        self._position = Position(0, 0)
        self._notice = ""
        self._raw = b""
        self._streaming = False
        self._ask_for_usage = ask_for_usage
        self._send(prepared.body)

    def _send(self, body: bytes) -> None:
        conversation, self._plain = self.prepared.conversation, body
        self.body = self._dialect.asking_for_usage(conversation, body) if conversation and self._ask_for_usage else body
        """What to send for the current round."""

    @property
    def asks_for_usage(self) -> bool:
        """The body asks for usage that the client did not."""
        return self.body is not self._plain

    def stop_asking_for_usage(self) -> None:
        self._ask_for_usage, self.body = False, self._plain

    @property
    def diverged(self) -> bool:
        """The client's reply is no longer the provider's own."""
        return any(reply.of_kind("hidden") for reply in self.replies)

    @property
    def must_commit(self) -> bool:
        """Whether `conclude` writes to the ledger, and so blocks."""
        shaped = self.prepared.shaped
        if not shaped or not self.replies or not self.replies[-1].stop_reason:
            return False
        conversation = shaped.conversation
        return bool(self.rounds) or is_opening(conversation) or binds_anew(conversation, shaped.entry.record)

    def take_whole(self, raw: bytes) -> None:
        self._raw = raw
        try:
            self.replies.append(self._dialect.read_reply(loads(raw), hide=self._hide))
        except _NONSENSE:
            self.replies.append(Reply())

    def open_stream(self) -> None:
        if self.stream:
            self.stream.start_round()
        self.stream = self.stream or self._dialect.stream(hide=self._hide)
        self.stream.hides_usage = self.asks_for_usage
        self._splitter, self._streaming = sse.Splitter(), True

    def feed(self, chunk: bytes) -> bytes:
        """What the client gets now. An empty chunk is the end of the stream."""
        return b"".join(self._forward(self._splitter.feed(chunk) if chunk else self._splitter.flush()))

    def _forward(self, events: list[sse.Event]) -> Iterable[bytes]:
        assert self.stream
        for event in events:
            if self.stream.ended:
                self.stream.trailing.append(event)
                continue
            try:
                yield self.stream.forward(event)
            except _NONSENSE:
                yield event.raw

    def close_stream(self) -> None:
        """Reads what this round's stream has said, whole or not."""
        if self.stream and self._streaming:
            self._streaming = False
            try:
                reply = self._dialect.read_reply(self.stream.document(), hide=self._hide)
            except _NONSENSE:
                self.replies.append(Reply())
                return
            over = self.stream.ended or self.stream.failed or (reply.stop_reason and reply.usage)
            self.replies.append(reply if over else replace(reply, unreported=self.stream.generated()))

    def next_round(self) -> bool:
        """If the model asked only for originals, puts them in `body` and returns True."""
        self.close_stream()
        reply, shaped = self.replies[-1], self.prepared.shaped
        if not (shaped and self._draft and reply.of_kind("hidden") and reply.wants_results):
            return False
        beside = bool(reply.of_kind("call"))
        if not beside and len(self.rounds) >= MAX_HIDDEN_ROUNDS:
            self._notice = _GAVE_UP
            return False
        originals = Originals(shaped.conversation, shaped.history)
        calls = tuple(self._hidden_calls(reply, originals))
        self.rounds.append(Round(calls, None if beside else self._position))
        self.recovered += [originals.answer(call) for call in calls if call.found]
        if not beside:
            self._dialect.follow_up(self._draft, reply, self.rounds[-1], originals.answer)
            self._send(self._draft.render())
        return not beside

    def _hidden_calls(self, reply: Reply, originals: Originals) -> Iterable[HiddenCall]:
        for part in reply.parts:
            if part.kind == "hidden" and part.call:
                marker = asked_id(part.call.input.get("id"))
                found = originals.find(marker) is not None
                yield HiddenCall(part.call.id, marker, found, dumps(part.value), self._position)
            self._position = self._dialect.advance(self._position, part)

    def conclude(self) -> bytes:
        """The whole reply, or the end of the stream."""
        last = self.replies[-1]
        joined = self.diverged and bool(last.stop_reason or last.parts)
        document = self._dialect.join(self.replies, self._notice) if joined else last.document
        if self.must_commit and self.prepared.shaped:
            try:
                commit_reply(self._ledger, self.prepared.shaped, document, self.rounds)
            except _NONSENSE:
                log.warning("a reply could not be recorded: it is not of the expected shape")
        if not self.stream:
            return dumps(document) if joined else self._raw
        if joined and last.stop_reason:
            return self.stream.rewritten_closing(document, self._notice)
        return self.stream.held()

    def completed(self, delivery: Delivery | None = None) -> Completed:
        self.close_stream()
        return Completed(
            **vars(delivery or Delivery()),
            prepared=self.prepared,
            body=self.body,
            replies=tuple(self.replies),
            rounds=tuple(self.rounds),
            recovered=tuple(self.recovered),
        )

    def abandon(self) -> None:
        """For a stream that was cut short after a hidden round. It writes to the ledger, and so blocks."""
        if shaped := self.prepared.shaped:
            with suppress(*_NONSENSE):
                commit_unfinished(self._ledger, shaped, [reply.document for reply in self.replies[1:]], self.rounds)
