"""Writes conversations as Claude Code and Codex record them, with the simulated provider's usage."""

import gzip
import json
import uuid
from dataclasses import replace
from datetime import UTC, datetime

from bench.history.player import Player
from bench.simulator.apis.anthropic import listed
from bench.simulator.cache import PromptCache
from bench.simulator.provider import Provider
from proxy.clock import VirtualClock
from proxy.usage import Billed, Usage

START = 1_800_000_000
SOME_USAGE = Usage(fresh_input=10, cache_read=3000, cache_write=200, output_tokens=50)


def stamp(at):
    return datetime.fromtimestamp(at, UTC).isoformat().replace("+00:00", "Z")


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def anthropic_usage(usage):
    return {
        "input_tokens": usage.fresh_input,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
        "cache_creation": {"ephemeral_1h_input_tokens": usage.cache_write_1h},
        "output_tokens": usage.output_tokens,
    }


class ClaudeCodeLog:
    def __init__(self, session="s1", at=START, **fields):
        self.records, self.at = [], at
        self.fields = {"sessionId": session, "cwd": "C:\\src\\shop", "isSidechain": False} | fields

    def add(self, kind, **fields):
        parent = self.records[-1]["uuid"] if self.records else None
        link = {"type": kind, "uuid": str(uuid.uuid4()), "parentUuid": parent, "timestamp": stamp(self.at)}
        self.records.append(self.fields | link | fields)
        return self.records[-1]["uuid"]

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, reply_id, block="Done.", usage=SOME_USAGE, model="claude-sonnet-5"):
        content = listed(block) if isinstance(block, str) else [block]
        message = {"id": reply_id, "model": model, "content": content, "usage": anthropic_usage(usage)}
        return self.add("assistant", message=message)


class CodexLog:
    def __init__(self, session="c1", at=START, model="gpt-5.5", **meta):
        self.records, self.at, self.total = [], at, 0
        self.add("session_meta", {"id": session, "cwd": "/src/shop", "base_instructions": {"text": "Be brief."}} | meta)
        self.add("turn_context", {"model": model})

    def add(self, kind, payload):
        self.records.append({"timestamp": stamp(self.at), "type": kind, "payload": payload})

    def item(self, item):
        self.add("response_item", item)

    def say(self, role, text):
        self.item({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]})

    def usage(self, usage):
        self.total += usage.prompt
        last = {
            "input_tokens": usage.prompt,
            "cached_input_tokens": usage.cache_read,
            "output_tokens": usage.output_tokens,
        }
        info = {"last_token_usage": last, "total_token_usage": {"input_tokens": self.total}}
        self.add("event_msg", {"type": "token_count", "info": info})


def billed(conversation, *, token_scale=1.0, cache_ttl="5m"):
    """The conversation with the usage that the simulated provider gives it."""
    provider = Provider(clock := VirtualClock(), PromptCache(token_scale=token_scale))
    player, turns = Player(conversation, provider, provider.answer, cache_ttl=cache_ttl), []
    for turn in player:
        clock.set(turn.at)
        turns.append(replace(turn, billed=Billed(usage=player.play(turn)[0].usage)))
    return replace(conversation, turns=turns)


def write_transcript(path, conversation):
    """Like a real transcript, it leaves out the tools and the system prompt."""
    claude = conversation.dialect == "anthropic"
    first = conversation.turns[0]
    log = ClaudeCodeLog(conversation.session) if claude else CodexLog(conversation.session, first.at, first.model)
    for turn, added, reply in conversation.exchanges():
        log.at = turn.at
        if claude:
            for message in added:
                log.user(message["content"])
            for block in reply[0]["content"]:
                log.assistant(f"msg_{conversation.session}_{turn.upto}", block, turn.usage, turn.model)
        else:
            for item in added + reply:
                log.item(item)
            log.usage(turn.usage)
    return write_lines(path, log.records)


def write_corpus_file(path, conversation):
    start = conversation.turns[0].at
    document = {
        "dialect": "openai" if conversation.dialect == "chat" else conversation.dialect,
        "agent": f"{conversation.agent} 1.0",
        "model": conversation.turns[0].model,
        "system": conversation.system,
        "tools": conversation.tools,
        "messages": conversation.messages,
        "turns": [{"upto": turn.upto, "at_ms": (turn.at - start) * 1000, "usage": None} for turn in conversation.turns],
    }
    path.write_bytes(gzip.compress(json.dumps(document).encode()))
    return path
