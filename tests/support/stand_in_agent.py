"""Stands in for an agent: does what its arguments say, in order, and prints what it saw as JSON lines."""

import json
import os
import signal
import sys
import urllib.request
from pathlib import Path

QUESTION = {"model": "claude-sonnet-4-5", "max_tokens": 64, "messages": [{"role": "user", "content": "Hello " * 500}]}


def variables():
    """As in Claude Code: --settings beats the project's file, which beats the user's, which beats the shell."""
    files = [Path.home() / ".claude/settings.json", Path(".claude/settings.local.json")]
    files += [Path(sys.argv[index + 1]) for index, word in enumerate(sys.argv) if word == "--settings"]
    found = dict(os.environ)
    for file in files if Path(sys.argv[0]).name == "claude" else ():
        found |= json.loads(file.read_bytes()).get("env", {}) if file.exists() else {}
    return found


def ask(env):
    headers = dict(line.split(": ", 1) for line in env.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines())
    headers |= {"x-api-key": "sk-ant-stand-in", "content-type": "application/json", "anthropic-version": "2023-06-01"}
    headers |= {"user-agent": "claude-cli/2", "x-claude-code-session-id": env.get("SESSION", f"session-{os.getpid()}")}
    body = json.dumps(QUESTION | {"model": env.get("MODEL", QUESTION["model"])}).encode()
    # Company proxies are read from there.
    os.environ.update(env)
    with urllib.request.urlopen(
        urllib.request.Request(f"{env['ANTHROPIC_BASE_URL']}/v1/messages", body, headers)
    ) as reply:
        return reply.status


def main():
    signal.signal(signal.SIGINT, lambda *_: os.write(1, b'"interrupted"\n'))
    for word in sys.argv[1:]:
        if word == "ask":
            print(ask(variables()), flush=True)
        elif word == "env":
            print(json.dumps(variables() | {"arguments": sys.argv[1:]}), flush=True)
        elif word == "wait":
            print(json.dumps(sys.stdin.readline()), flush=True)
        elif word.isdigit():
            sys.exit(int(word))


if __name__ == "__main__":
    main()
