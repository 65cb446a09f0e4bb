"""The agent's side of each wire format, with no I/O."""

from bench.simulator.clients.base import Client
from bench.simulator.clients.chat import ChatClient
from bench.simulator.clients.claude_code import ClaudeCode
from bench.simulator.clients.codex import Codex
from bench.simulator.exchange import Dialect

__all__ = ["CLIENTS", "Client"]

CLIENTS: dict[Dialect, type[Client]] = {"anthropic": ClaudeCode, "chat": ChatClient, "responses": Codex}
