"""Gets a token through the user's browser, which may be on another machine: the device flow of RFC 8628."""

import socket
import time
from contextlib import suppress
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field, ValidationError

from contextguru.agent_setup.client import ProxyClient, ProxyRefused, Unreachable
from contextguru.agent_setup.network import loopback_host
from contextguru.agent_setup.printing import open_in_browser, say
from contextguru.json_files import Json
from proxy.errors import BadOption, GuruError

_Word = Annotated[str, Field(pattern=r"^[\w-]+$")]
_Answer = TypeVar("_Answer", bound=BaseModel)
_TOO_LATE = "the login was not confirmed in time, or was answered already. Run `context-guru login` again"


class _Started(BaseModel):
    device_code: _Word
    user_code: _Word
    verification_uri_complete: Annotated[str, Field(pattern=r"^https?://[!-~]+$")]
    expires_in: int
    interval: Annotated[int, Field(ge=1)]


class Grant(BaseModel):
    access_token: _Word
    email: Annotated[str, Field(pattern=r"^\PC+$")]
    expires_at: int


def get_token(url: str, *, opens_browser: bool) -> Grant:
    client = ProxyClient(url, token="")
    _require_a_service(client)
    started = _read(_Started, client.post("device/code", machine=socket.gethostname()[:64]), url)
    try:
        say(
            f"Open {started.verification_uri_complete}",
            f"Check that the page shows {started.user_code}, and confirm there. Waiting; Ctrl-C cancels.",
        )
        if opens_browser:
            open_in_browser(started.verification_uri_complete)
        return _read(Grant, _wait(client, started), url)
    except KeyboardInterrupt:
        with suppress(GuruError):
            ProxyClient(url, token="", timeout=2).post("device/revoke", token=started.device_code)
        raise


def revoke(url: str, token: str) -> None:
    ProxyClient(url, token="", timeout=10).post("device/revoke", token=token)


def _require_a_service(client: ProxyClient) -> None:
    if client.url.startswith("http://") and not loopback_host(client.url):
        raise BadOption(f"{client.url} is plain http, where others could read your token; give its https:// address")
    hosted = None
    with suppress(ProxyRefused):
        hosted = client.get("whoami").get("hosted")
    if hosted is False:
        raise BadOption(f"{client.url} is a local proxy, which has no accounts; give `run` or `install` its --url")
    if hosted is not True:
        raise BadOption(f"what answers at {client.url} is not a context-guru service; check the address")


def _read(model: type[_Answer], answer: Json, url: str) -> _Answer:
    try:
        return model.model_validate(answer)
    except ValidationError:
        raise GuruError(f"{url} does not answer as a context-guru service of this version does") from None


def _wait(client: ProxyClient, started: _Started) -> Json:
    """A service that is busy or restarting is asked again."""
    deadline, trouble = time.monotonic() + started.expires_in, ""
    while time.monotonic() < deadline:
        time.sleep(started.interval)
        try:
            return client.post("device/token", device_code=started.device_code)
        except Unreachable as error:
            trouble = str(error)
        except ProxyRefused as refusal:
            trouble = "" if str(refusal) == "authorization_pending" else str(refusal)
            if trouble and refusal.status < 500 and refusal.status != 429:
                reasons = {"access_denied": "the login was denied in the browser", "expired_token": _TOO_LATE}
                raise GuruError(reasons.get(trouble, trouble)) from None
    raise GuruError(trouble or _TOO_LATE)
