import json

import pytest

from proxy.dialects.conversation import Conversation
from proxy.dialects.memo import Memo
from proxy.dialects.registry import DIALECTS
from proxy.pipeline.identity import agent_name

CLAUDE = [{"type": "text", "text": "x-anthropic-billing-header: cc_version=2.1; cc_entrypoint=cli;"}]


@pytest.mark.parametrize(
    ("user_agent", "dialect", "body", "name"),
    [
        ("litellm/1.108.22", "anthropic", {"system": CLAUDE, "messages": []}, "claude-cli"),
        ("litellm/1.108.22", "responses", {"instructions": "You are Codex, an agent.", "input": []}, "codex"),
        ("litellm/1.108.22", "anthropic", {"system": "Translate.", "messages": []}, "litellm"),
        ("my-tool/1", "anthropic", {"system": CLAUDE, "messages": []}, "my-tool"),
    ],
)
def test_the_agent_behind_litellm_is_known_by_its_system_prompt(user_agent, dialect, body, name):
    conversation = Conversation(DIALECTS[dialect], json.dumps({"model": "m", **body}).encode(), Memo())
    assert agent_name({"user-agent": user_agent}, conversation) == name
