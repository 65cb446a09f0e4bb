"""The secrets under which a conversation's records may be found."""

import copy
from collections.abc import Iterator, Sequence
from typing import Self

from proxy.dialects.conversation import Conversation
from proxy.dialects.digest import digest_of
from proxy.dialects.messages import Message
from proxy.ledger.sealing import secret


class Keys:
    def __init__(self, salt: bytes, conversation: Conversation, session: str, agent: str, *, detached: bool) -> None:
        # What /compact returned was never sent by the relay, so the two keep separate records.
        salt = secret(salt, b"detached") if detached else salt
        self._salt, self._conversation, self._session = salt, conversation, session.encode()
        self._path_salt = salt
        self.session_key = self.session_key_of(agent)

    def apart(self) -> Self:
        """Keys under which no record after the opening is shared with another session."""
        keys = copy.copy(self)
        keys._path_salt = secret(self._salt, b"apart", self._session)
        return keys

    def session_key_of(self, agent: str) -> bytes:
        return secret(self._salt, b"lane", self._conversation.dialect.name.encode(), self._session, agent.encode())

    def draw(self) -> float:
        """A number in [0, 1) that is the session's own, on every worker."""
        return int.from_bytes(secret(self._salt, b"draw", self._session)[:6]) / (1 << 48)

    def request(self, length: int) -> bytes:
        return secret(self._path_salt, b"request", self._conversation.chain[length])

    def opening(self, length: int, variant: bytes = b"") -> bytes:
        """Two conversations may open alike, so each agent of each session has a first record of its own."""
        return secret(self._salt, b"opening", self._conversation.chain[length], variant or self.session_key)

    def reply(self, length: int, turn: Sequence[Message]) -> list[bytes]:
        """The exact key of a reply, then one that still fits after a client has tidied it or dropped its thinking."""
        calls = [call for message in turn for call in message.calls]
        loose = [[[call.id, call.name] for call in calls], "".join("".join(m.said.split()) for m in turn)]
        exact = [*loose, [call.input for call in calls], [s for message in turn for s in message.signatures]]
        return [
            secret(self._path_salt, b"reply", self._conversation.chain[length], digest_of(form))
            for form in (exact, loose)
        ]

    def thought(self, length: int, signature: str) -> bytes:
        """The key of a reply that was cut short. It fits however much of the text the client kept."""
        return secret(self._path_salt, b"thought", self._conversation.chain[length], digest_of(signature))

    def candidates(self) -> Iterator[bytes]:
        """Every secret that a record on this conversation's path could have, the newest first."""
        messages, turns = self._conversation.messages, self._conversation.replies
        turn_at = {turn.start: turn for turn in turns}
        if pauses := self._conversation.dialect.one_message_a_reply:
            turn_at |= {start: range(start, turn.stop) for turn in turns if len(turn) > 1 for start in turn[1:]}
        for length in range(len(messages), 0, -1):
            if turn := turn_at.get(length):
                yield from self.reply(length, messages[turn.start : turn.stop])
                if pauses and len(turn) > 1:
                    yield from self.reply(length, messages[length : length + 1])
                yield from (self.thought(length, last) for last in messages[turn.start].signatures[-1:])
            if turns and length == turns[0].start:
                yield self.opening(length)
            yield self.request(length)
