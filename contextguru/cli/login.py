"""`context-guru login`: a token from a hosted service, through the browser."""

import os
import sys
from datetime import UTC, datetime

from contextguru.agent_setup import device_flow
from contextguru.agent_setup.claude_settings import user_file
from contextguru.agent_setup.client import proxy_url, token_for
from contextguru.agent_setup.installation import Installation
from contextguru.agent_setup.locate import fleet_url
from contextguru.agent_setup.login_copies import hand_out, revoke_or_warn
from contextguru.agent_setup.printing import say
from contextguru.agent_setup.stored_login import Login, login_file
from contextguru.cli import install
from contextguru.cli.flags import Parser
from proxy.errors import BadOption, GuruError

_INTERRUPTED = 130


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru login",
        description="Gets a token from your company's service through a browser, which may be on another machine. "
        "Every other command then uses that service. `context-guru logout` undoes it.",
    )
    parser.add_argument("url", nargs="?", help="default: the one in Claude Code's managed settings, or the present one")
    parser.add_argument("--no-open", action="store_true", help="only print the address to open")
    flags = parser.parse_flags(arguments)
    url = _service(flags.url)
    try:
        grant = device_flow.get_token(url, opens_browser=not flags.no_open)
    except KeyboardInterrupt:
        say("The login was cancelled. Nothing was changed.")
        sys.exit(_INTERRUPTED)

    login = _store(url, grant)
    until = f", until {datetime.fromtimestamp(grant.expires_at / 1000, UTC):%Y-%m-%d}" if grant.expires_at else ""
    print(f"Logged in to {url} as {grant.email}{until}. The token is in {login_file()}.")
    if token_for(url, os.environ) != login.token:
        say("Your shell has another token, which wins. Remove CONTEXT_GURU_TOKEN or its header from your profile.")
    renewed, everywhere = hand_out(login), Installation.load(user_file())
    if renewed:
        print(f"Gave it to {', '.join(map(str, renewed))}. Restart any open session.")
    if url == fleet_url() and not (everywhere and everywhere.has_login):
        # Managed settings send Claude Code to the service, which refuses it until it has the token.
        install.main(["--global"])
    elif not renewed:
        print("Next: `context-guru run -- claude` for one session, or `context-guru install --global` for good.")


def _service(given: str | None) -> str:
    earlier = Login().url
    if not (text := given or fleet_url() or earlier):
        raise BadOption("name the service, as in `context-guru login https://guru.example.com`")
    url = proxy_url(text if "://" in text else f"https://{text}", "the service's address")
    if earlier not in ("", url):
        raise BadOption(f"you are logged in to {earlier}; run `context-guru logout` first")
    return url


def _store(url: str, grant: device_flow.Grant) -> Login:
    """Whichever token is not kept is revoked."""
    login = Login()
    earlier_url, earlier_token = login.url, login.token
    login.url, login.token, login.expires_at = url, grant.access_token, grant.expires_at
    try:
        login.save()
    except GuruError:
        revoke_or_warn(url, grant.access_token)
        raise
    if earlier_token:
        revoke_or_warn(earlier_url, earlier_token)
    return login
