"""One file an agent: where it goes now, and how to send one process of it elsewhere."""

from collections.abc import Sequence
from pathlib import Path

from contextguru.agent_setup.agents.base import Agent
from contextguru.agent_setup.agents.claude import ClaudeCodeSetup
from contextguru.agent_setup.agents.codex import CodexSetup
from contextguru.agent_setup.agents.opencode import Opencode

_KNOWN = {agent.name: agent for agent in (ClaudeCodeSetup, CodexSetup, Opencode)}


def agent_for(program: str, arguments: Sequence[str]) -> Agent:
    return _KNOWN.get(Path(program).stem.lower(), Agent)(arguments)
