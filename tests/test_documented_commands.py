"""Every command that the manual shows, as a child process in an empty home. They are found in its pages."""

import os
import re
import shlex
import signal
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import pytest

from contextguru.cli.main import PLAIN_COMMANDS
from tests.support.product import NO_UPSTREAM, PATIENCE, free_port, wait_until
from tests.support.provider import FakeProvider
from tests.support.servers import Redis
from tests.support.transcripts import ClaudeCodeLog, write_lines
from tests.support.user import User

ROOT = Path(__file__).parents[1]
COMMAND = re.compile(r"((?:\w+=\S+ )*)(?:uv run )?(context-guru-proxy|context-guru|manage\.py)(?: (.+))?")
EXAMPLES = {
    "FOLDER": "~/.claude/projects",
    "NAME": "economy",
    "COMMAND": "agent",
    "TOPIC": "cache",
    "ADDRESS": "me@example.com",
    "/backups/monday": "backup",
    "/tmp/move": "backup",
    "s3:bucket/context-guru": "cold",
    "http://localhost:4000": NO_UPSTREAM,
    "mail.example.com": "localhost",
    "4": "2",
}
"""What stands in for the manual's placeholders, its places outside the home, and its number of workers."""
NOT_COMMANDS = {"context-guru NAME", "context-guru <subcommand>", "context-guru is off"}
NEED_A_PERSON = {"login"}
"""To confirm in a browser. tests/tenants/test_login.py plays one."""
NEED_A_PROXY = {"status", "doctor", "insights", "adapt", "ping", "dashboard"}
SERVERS = {"context-guru-proxy", "serve", "runserver", "demo"}


class Command(NamedTuple):
    variables: dict
    words: list

    @property
    def name(self):
        return self.words[0] if self.words[0] == "context-guru-proxy" else self.words[1]

    @property
    def features(self):
        return {self.words[0], self.name, *self.variables, *(word for word in self.words if word.startswith("--"))}


def parsed(text, exported=()):
    text = re.sub(r" ?\[[^]]*\]", "", text.strip())
    if text not in NOT_COMMANDS and (found := COMMAND.fullmatch(text)) and (found[3] or "proxy" in found[2]):
        pairs = (each.split("=", 1) for each in [*exported, *found[1].split()])
        words = [found[2], *(EXAMPLES.get(word, word) for word in shlex.split(found[3] or ""))]
        yield Command({name: EXAMPLES.get(value, value) for name, value in pairs}, words)


def commands_in(page):
    for index, part in enumerate(page.read_text().replace("\\\n", " ").split("```")):
        exported = []
        for line in part.splitlines() if index % 2 else re.findall("`([^`\n]+)`", part):
            line = re.sub(" +#.*", "", line)
            if line.startswith("export "):
                exported += shlex.split(line)[1:]
            for text in line.split("&&"):
                yield from parsed(text, exported)
    if page.name == "commands.md":
        table = page.read_text().partition("| Command |")[2].partition("\n\n")[0]
        for text in re.findall("`([^`]+)`", " ".join(re.findall(r"^\| (.+?) \| ", table, re.MULTILINE))):
            yield from parsed(f"context-guru {text}{' -- claude' if text == 'run' else ''}")


def documented():
    """Without those whose every flag and variable another has too."""
    found = [each for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] for each in commands_in(page)]
    kept = []
    for command in sorted(found, key=lambda each: -len(each.features)):
        if not any(command.features <= each.features for each in kept):
            kept.append(command)
    return kept


def new_user(tmp_path, provider):
    """Has what the manual's examples take for granted, and nothing of ours."""
    user = User(tmp_path, upstream=provider.url)
    del user.env["DATA_DIR"]
    user.env |= {"LISTEN_ADDR": f"127.0.0.1:{free_port()}", "BROWSER": "true"}
    user.env |= {"DJANGO_SUPERUSER_EMAIL": EXAMPLES["ADDRESS"], "DJANGO_SUPERUSER_PASSWORD": "long enough 42"}
    log = ClaudeCodeLog()
    log.user("Fix the build.")
    log.assistant("msg_1")
    write_lines(tmp_path / ".claude/projects/shop/s1.jsonl", log.records)
    write_lines(user.project / "jobs/first/rows-off.json", [[{"task": "build", "reward": 1}]])
    (user.project / "prices.yaml").write_text('models: [{match: "claude-*", in: 5, out: 25}]')
    (user.project / "upstreams.yaml").write_text(
        f"upstreams: [{{name: main, dialect: anthropic, base_url: '{provider.url}'}}]"
    )
    user.data_dir = tmp_path / ".local/share/context-guru"
    return user


@pytest.fixture(scope="module")
def user_for(tmp_path_factory):
    """Setting a home up costs more than most commands. So a command gets an empty one, and its variants go on there."""
    users = {}

    def user_for(purpose):
        if purpose not in users:
            users[purpose] = new_user(tmp_path_factory.mktemp("home"), provider)
        return users[purpose]

    with FakeProvider() as provider:
        yield user_for
        for user in users.values():
            user.kill_proxies()


def succeed(user, *words, **options):
    done = user.shell(*words, **options)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stdout + done.stderr


def serve(user, words, **options):
    def page():
        assert server.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            # Otherwise each poll loads the certificate store.
            return httpx.get(f"http://{user.env['LISTEN_ADDR']}{path}", timeout=PATIENCE, trust_env=False, verify=False)

    bare = ("context-guru-proxy" in words or "serve" in words) and "--dashboard" not in words
    path, log = "/healthz" if bare else "/dashboard/", user.home / "log"
    with log.open("w") as out, user.start(*words, stdout=out, stderr=out, process_group=0, **options) as server:
        try:
            assert wait_until(page).status_code < 400
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
    assert "Traceback" not in log.read_text()


COMMANDS = [each for each in documented() if each.name not in NEED_A_PERSON]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda each: " ".join([*each.variables, *each.words]))
def test_a_documented_command_works_in_an_empty_home(command, user_for, request):
    name, env = command.name, dict(command.variables)
    user = user_for("run" if name in NEED_A_PROXY else (name, "UPSTREAMS" in env))
    words = [word.replace("~", str(user.home)) for word in command.words]
    if words[0] == "manage.py":
        words[:1] = sys.executable, ROOT / "manage.py"
    if "DATABASE_URL" in env:
        env["DATABASE_URL"] = request.getfixturevalue("postgresql").new_database()
    if name in NEED_A_PROXY and not user.proxies():
        succeed(user, "context-guru", "run", "--", "claude", "ask")
    if name == "statusline":
        succeed(user, "context-guru", "install")
    if name == "restore":
        succeed(user, "context-guru", "backup", "backup", env={"DATA_DIR": "earlier"})
    if name in ("signincode", "unlinksignon"):
        env["UPSTREAMS"] = "upstreams.yaml"
        succeed(user, "context-guru", "createsuperuser", "--noinput", env=env)
    words += {"createsuperuser": ["--noinput"], "demo": ["--listen", user.env["LISTEN_ADDR"]]}.get(name, [])
    # A fork would hide a missing import, so each command starts from nothing once.
    options = {"env": env, "fork": command is not next(each for each in COMMANDS if each.name == name)}
    with ExitStack() as servers:
        if "REDIS_URL" in env:
            env["REDIS_URL"] = servers.enter_context(Redis()).url
        if name in SERVERS and "--help" not in words:
            serve(user, words, **options)
        elif name == "ping":
            # The stand-in agent sets no cache mark.
            assert user.shell(*words, **options).stderr == "context-guru: no session has a warm cache\n"
        else:
            succeed(user, *words, **options)


def test_every_command_is_documented():
    ours = {path.stem for path in ROOT.glob("[a-z]*/**/management/commands/[a-z]*.py")}
    # Only Claude Code calls `hook`.
    assert {*PLAIN_COMMANDS, *ours} - {each.name for each in documented()} == {"hook"}


def test_migrate_sets_a_new_postgresql_database_up(user_for, postgresql):
    user, env = user_for("postgresql"), {"DATABASE_URL": postgresql.new_database()}
    succeed(user, "context-guru", "migrate", env=env)
    succeed(user, "context-guru", "migrate", "--check", "--database", "metrics", env=env)


def test_runserver_has_the_dashboard_without_its_reloader_too(user_for):
    serve(user_for("noreload"), [sys.executable, ROOT / "manage.py", "runserver", "--noreload"])
