"""Calls a proxy's API. On the standard library alone, because the status line has 100 ms."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlencode, urlsplit

from contextguru.files import Json
from proxy.errors import BadOption, GuruError

TOKEN_HEADER = "x-context-guru-token"


class Unreachable(GuruError):
    """No context-guru answers at that address."""


class Declined(GuruError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def header_lines(text: str) -> dict[str, str]:
    """Reads ANTHROPIC_CUSTOM_HEADERS."""
    pairs = (line.partition(":") for line in text.splitlines())
    return {name.strip().lower(): value.strip() for name, colon, value in pairs if colon}


def token_in(environ: Mapping[str, str]) -> str:
    sent = header_lines(environ.get("ANTHROPIC_CUSTOM_HEADERS", "")).get(TOKEN_HEADER, "")
    token = (environ.get("CONTEXT_GURU_TOKEN") or sent or environ.get("PROXY_TOKEN", "")).strip()
    if not (token.isascii() and token.isprintable()):
        raise BadOption("CONTEXT_GURU_TOKEN holds characters that no token has")
    return token


def proxy_url(text: str) -> str:
    """Also takes an agent's base URL or the dashboard's address."""
    try:
        parts = urlsplit(text.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
    except ValueError:
        usable = False
    if not usable:
        raise BadOption("--url: write http://HOST:PORT or https://HOST, with no user or password")
    path = parts.path.rstrip("/")
    for ending in ("/v1", "/anthropic", "/openai", "/dashboard"):
        path = path.removesuffix(ending)
    return f"{parts.scheme}://{parts.netloc}{path}"


@dataclass(frozen=True)
class Client:
    url: str
    token: str = field(default_factory=lambda: token_in(os.environ), repr=False)
    timeout: float = 30

    def get(self, route: str, **query: object) -> Json:
        given = urlencode({name: value for name, value in query.items() if value})
        return self._call("GET", f"/api/{route}?{given}", None)

    def post(self, route: str, **body: object) -> Json:
        return self._call("POST", f"/api/{route}", json.dumps(body))

    def link(self, view: str = "overview", **filters: str) -> str:
        return f"{self.url}/dashboard/#/{view}?{urlencode(filters)}".rstrip("?")

    def send(self, method: str, path: str, body: str | None, headers: dict[str, str]) -> tuple[int, bytes]:
        headers = headers | ({TOKEN_HEADER: self.token} if self.token else {})
        try:
            connection = self._connect()
            try:
                connection.request(method, urlsplit(self.url).path + path, body, headers)
                response = connection.getresponse()
                return response.status, response.read()
            finally:
                connection.close()
        except (OSError, HTTPException, UnicodeError) as error:
            raise Unreachable(f"no proxy answers at {self.url} ({getattr(error, 'strerror', '') or error})") from None

    def _call(self, method: str, path: str, body: str | None) -> Json:
        status, content = self.send(method, path, body, {"content-type": "application/json"})
        try:
            document = dict(json.loads(content))
        except (ValueError, TypeError):
            raise Unreachable(f"what answers at {self.url} is not context-guru with its dashboard on") from None
        if status == 401:
            raise Declined(401, f"{self.url} needs a valid token of your account in CONTEXT_GURU_TOKEN")
        if status >= 300:
            raise Declined(status, str(document.get("error", f"{self.url} answered {status}")))
        return document

    def _connect(self) -> HTTPConnection:
        parts = urlsplit(self.url)
        if parts.scheme == "http":
            return HTTPConnection(parts.netloc, timeout=self.timeout)
        from urllib.request import getproxies, proxy_bypass

        tunnel = "" if proxy_bypass(parts.netloc) else getproxies().get("https", "")
        connection = HTTPSConnection(urlsplit(tunnel).netloc.rpartition("@")[2] or parts.netloc, timeout=self.timeout)
        if tunnel:
            connection.set_tunnel(parts.netloc)
        return connection
