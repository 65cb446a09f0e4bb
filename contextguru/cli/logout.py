"""`context-guru logout`: revokes the login's token, and forgets it."""

import sys

from contextguru.agent_setup.login_copies import hand_out, revoke_or_warn
from contextguru.agent_setup.stored_login import Login
from contextguru.cli.flags import Parser


def main(arguments: list[str]) -> None:
    Parser(
        prog="context-guru logout",
        description="Revokes the token that `login` got, and takes it out of every file that it was put in. "
        "It exits with 1 if the service could not be told.",
    ).parse_flags(arguments)
    login = Login()
    if not (url := login.url):
        print("You are not logged in.")
        return
    is_revoked = revoke_or_warn(url, login.token)
    login.url, login.token, login.expires_at = "", "", 0
    login.save()
    print(f"Logged out of {url}.")
    if left := hand_out(login):
        print(f"{', '.join(map(str, left))}: the agent is refused until you log in again, or uninstall.")
    sys.exit(0 if is_revoked else 1)
