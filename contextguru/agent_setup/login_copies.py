"""An agent can send only a token that is in its own settings, so installations hold copies of the login's."""

from pathlib import Path

from contextguru.agent_setup import device_flow, secret_files
from contextguru.agent_setup.codex_installation import CodexConfigChange
from contextguru.agent_setup.installation import Installation, installations
from contextguru.agent_setup.printing import say
from contextguru.agent_setup.stored_login import Login
from proxy.errors import GuruError

_SHOWN = len("cg_live_") + 8


def hand_out(login: Login) -> list[Path]:
    """Puts its token, or none, in the installations for its service. Returns their files."""
    changed = []
    # A project that has moved is found from within.
    for path in dict.fromkeys([*map(Path, login.installations), *(each.settings for each in installations())]):
        try:
            if (found := Installation.load(path)) and found.has_login and login.url in ("", found.url):
                changed.append(_give(found, login.token))
        except GuruError as error:
            say(f"{path} was left as it is: {error}.")
    return changed


def _give(installation: Installation, token: str) -> Path:
    if installation.is_codex:
        change = CodexConfigChange.load(installation.settings.parent)
        change.set_token(token)
        return change.dotenv
    if token:
        secret_files.refuse_if_tracked(installation.settings)
    installation.set_token(token)
    installation.rewrite()
    return installation.settings


def revoke_or_warn(url: str, token: str) -> bool:
    try:
        device_flow.revoke(url, token)
    except GuruError as error:
        say(f"The token {token[:_SHOWN]}… was not revoked: {error}. Revoke it at {url}/dashboard/settings/")
        return False
    return True
