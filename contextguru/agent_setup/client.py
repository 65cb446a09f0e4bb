"""Calls a proxy's API. On the standard library alone, because the status line has 100 ms."""

import json
import os
import socket
from collections.abc import Mapping
from contextlib import closing, suppress
from urllib.parse import SplitResult, urlencode, urlsplit

from contextguru.agent_setup.stored_login import Login
from contextguru.json_files import Json
from proxy.errors import BadOption, GuruError

TOKEN_HEADER = "x-context-guru-token"


class Unreachable(GuruError):
    """No context-guru answers at that address."""


class ProxyRefused(GuruError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def header_lines(text: str) -> dict[str, str]:
    """Reads ANTHROPIC_CUSTOM_HEADERS."""
    pairs = (line.partition(":") for line in text.splitlines())
    return {name.strip().lower(): value.strip() for name, colon, value in pairs if colon}


def token_for(url: str, environ: Mapping[str, str]) -> str:
    """The login's is for its own service alone, also where an agent has put it in the environment."""
    sent = header_lines(environ.get("ANTHROPIC_CUSTOM_HEADERS", "")).get(TOKEN_HEADER, "")
    offered = [environ.get("CONTEXT_GURU_TOKEN", "").strip(), sent]
    # A damaged login must not keep a hook from its local proxy.
    with suppress(BadOption):
        login = Login()
        offered = [*offered, login.token] if url == login.url else [each for each in offered if each != login.token]
    token = next(filter(None, offered), environ.get("PROXY_TOKEN", "").strip())
    if not (token.isascii() and token.isprintable()):
        raise BadOption("CONTEXT_GURU_TOKEN holds characters that no token has")
    return token


def proxy_url(text: str, name: str = "--url") -> str:
    """Also takes an agent's base URL or the dashboard's address."""
    try:
        parts = urlsplit(text.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
    except ValueError:
        usable = False
    if not usable:
        raise BadOption(f"{name}: write http://HOST:PORT or https://HOST, with no user or password")
    path = f"{parts.path}/".partition("/dashboard/")[0].rstrip("/")
    for ending in (
        "/v1",
        "/anthropic",
        "/openai",
        "/bedrock",
        "/mantle",
        "/vertex",
        "/foundry",
        "/azure",
    ):
        path = path.removesuffix(ending)
    host = parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    return f"{parts.scheme}://{host}{path}"


class ProxyClient:
    def __init__(self, url: str, token: str | None = None, *, timeout: float = 30) -> None:
        self.url, self.timeout = url, timeout
        self.token = token_for(url, os.environ) if token is None else token

    def get(self, route: str, **query: object) -> Json:
        given = urlencode({name: value for name, value in query.items() if value})
        return self._call("GET", f"/api/{route}?{given}", None)

    def post(self, route: str, **body: object) -> Json:
        return self._call("POST", f"/api/{route}", json.dumps(body))

    def signal(self, event: str, **about: str) -> None:
        self._call("POST", "/signal", json.dumps({"event": event, **about}))

    def link(self, view: str = "overview", **filters: str) -> str:
        return f"{self.url}/dashboard/#/{view}?{urlencode(filters)}".rstrip("?")

    def send(self, method: str, path: str, body: str | None, headers: dict[str, str]) -> tuple[int, bytes]:
        headers = headers | ({TOKEN_HEADER: self.token} if self.token else {})
        url = urlsplit(self.url + path)
        try:
            transport = _over_https if url.scheme == "https" else _over_plain_http
            return transport(url, method, body or "", headers, self.timeout)
        except (OSError, ValueError) as error:
            raise Unreachable(f"no proxy answers at {self.url} ({getattr(error, 'strerror', '') or error})") from None

    def _call(self, method: str, path: str, body: str | None) -> Json:
        status, content = self.send(method, path, body, {"content-type": "application/json"})
        try:
            document = dict(json.loads(content))
        except (ValueError, TypeError):
            raise Unreachable(f"what answers at {self.url} is not context-guru with its dashboard on") from None
        if status == 401:
            ways = f"run `context-guru login {self.url}`, or set CONTEXT_GURU_TOKEN"
            why = f"refuses your token. {document.get('error', '')}" if self.token else f"needs your token: {ways}"
            raise ProxyRefused(401, f"{self.url} {why}".rstrip(". "))
        if status >= 300:
            raise ProxyRefused(status, str(document.get("error", f"{self.url} answered {status}")))
        return document


def _over_plain_http(
    url: SplitResult, method: str, body: str, headers: dict[str, str], timeout: float
) -> tuple[int, bytes]:
    """By hand, because importing http.client would take half of the status line's time."""
    headers = headers | {"host": url.netloc, "content-length": str(len(body))}
    head = [f"{method} {url.path}?{url.query} HTTP/1.0", *(f"{name}: {value}" for name, value in headers.items())]
    with socket.create_connection((url.hostname, url.port or 80), timeout) as connection:
        connection.sendall("\r\n".join([*head, "", body]).encode())
        with connection.makefile("rb") as reply:
            return int(reply.readline()[9:12]), (b"\r\n" + reply.read()).partition(b"\r\n\r\n")[2]


def _over_https(url: SplitResult, method: str, body: str, headers: dict[str, str], timeout: float) -> tuple[int, bytes]:
    from http.client import HTTPException, HTTPSConnection
    from urllib.request import getproxies, proxy_bypass

    from contextguru.agent_setup.network import loopback_host

    tunnel = "" if loopback_host(url.geturl()) or proxy_bypass(url.netloc) else getproxies().get("https", "")
    with closing(
        HTTPSConnection(urlsplit(tunnel).netloc.rpartition("@")[2] or url.netloc, timeout=timeout)
    ) as connection:
        if tunnel:
            connection.set_tunnel(url.netloc)
        try:
            connection.request(method, f"{url.path}?{url.query}", body, headers)
            response = connection.getresponse()
            return response.status, response.read()
        except HTTPException as error:
            raise OSError(error) from None
