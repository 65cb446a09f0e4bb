"""The newest Claude models sign each thinking block against everything that came before it."""

from typing import NamedTuple

from bench.simulator.exchange import Rejected
from bench.simulator.prompt import Block, Prompt, PromptItem


class Signed(NamedTuple):
    block: int
    before: int
    """A digest of the tools, system prompt and messages that the model had received, thinking left out."""
    follows: str
    """The signature of the thinking block before it."""


class Signatures:
    """Only signatures issued here are checked, so that a test can make up a history."""

    def __init__(self) -> None:
        self._issued: dict[str, Signed] = {}

    def check_and_sign(self, prompt: Prompt, reply: PromptItem | None = None) -> None:
        so_far, follows = 0, ""
        for item in (*prompt.head, *prompt.items):
            before = so_far
            for block in item.blocks:
                if not block.signature:
                    so_far = hash((so_far, block.digest))
                    continue
                self._check(block, before, follows)
                follows = block.signature
        for block in reply.blocks if reply else ():
            if block.signature:
                self._issued[block.signature] = Signed(block.digest, so_far, follows)
                follows = block.signature

    def _check(self, block: Block, before: int, follows: str) -> None:
        if (issued := self._issued.get(block.signature)) is None:
            return
        # The oldest blocks may be left out, so one that follows nothing is in order. A gap in the middle is not.
        if (issued.block, issued.before) != (block.digest, before) or follows not in ("", issued.follows):
            raise Rejected("Invalid `signature` in `thinking` block: it is bound to a different conversation.")
