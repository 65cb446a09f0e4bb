"""An organisation's server-managed settings, which Claude Code skips behind any custom base URL."""

import sys

from contextguru.agent_setup.claude_settings import Layers, server_settings_file
from contextguru.agent_setup.offer import can_ask
from contextguru.agent_setup.printing import say
from proxy.errors import BadOption

CONSENT_FLAG = "--without-server-settings"
_SWITCHED_OFF = "Your organisation manages Claude Code's settings from its server, and behind a proxy they do not apply"


def ask_before_switching_off(layers: Layers) -> None:
    if not layers.documents.get(str(server_settings_file())) or not layers.goes_to_anthropic():
        return
    if can_ask():
        say(f"{_SWITCHED_OFF}: permission rules, hooks and the rest of {server_settings_file()}.")
        print("Go on without them? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return
    raise BadOption(f"{_SWITCHED_OFF}. Nothing was changed. If your administrator agrees, give {CONSENT_FLAG}")
