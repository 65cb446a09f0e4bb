"""Signature Version 4. It covers the host, the path and the body, so the agent's own is of no use upstream."""

import logging
import os
import re
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from proxy.routes.base import CannotSign

if TYPE_CHECKING:
    import httpx

SCHEME = "AWS4-"
REGION = r"[a-z]{2,4}(?:-[a-z]+){1,2}-\d{1,2}"
SIGNATURE_HEADERS = ("x-amz-date", "x-amz-security-token", "x-amz-content-sha256")
_SCOPE = re.compile(rf"{SCHEME}HMAC-SHA256 Credential=([^/\s]*)/\d*/({REGION})/")
_SHARED_FILES = {"AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials", "AWS_CONFIG_FILE": "~/.aws/config"}
_LOG_IN = "The AWS login has expired. Run `aws sso login`."
_CAUSES = {
    "NoCredentialsError": "No AWS credentials were found. Give the proxy the agent's AWS_PROFILE or keys.",
    "PartialCredentialsError": "The AWS credentials are incomplete.",
    "ProfileNotFound": "The profile that AWS_PROFILE names does not exist.",
    "ConfigParseError": "The AWS config or credentials file cannot be parsed.",
    "CredentialRetrievalError": "The source of the AWS credentials, such as a credential_process, failed.",
    "RuntimeError": "The AWS credentials have expired, and refreshing them gave no newer ones.",
    "SSOTokenLoadError": _LOG_IN,
    "TokenRetrievalError": _LOG_IN,
    "UnauthorizedSSOTokenError": _LOG_IN,
}


class Scope(NamedTuple):
    key_id: str
    region: str

    @property
    def header(self) -> str:
        """Stands in `authorization` until the request is signed. Unlike a signature, it is the same every time."""
        return f"{SCHEME}HMAC-SHA256 Credential={self.key_id}//{self.region}/"


def scope_of(headers: Mapping[str, str]) -> Scope | None:
    found = _SCOPE.match(headers.get("authorization", ""))
    return Scope(found[1], found[2]) if found else None


class _Identity:
    """This process's AWS credentials, looked up as the AWS CLI does."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._credentials: Any = None
        self._files: list[int] = []

    def current(self) -> Any:
        from botocore.exceptions import NoCredentialsError
        from botocore.session import Session

        with self._lock:
            # botocore refreshes a role or an SSO login, but not keys that a login tool has written anew.
            files = [_changed_at(os.environ.get(variable, default)) for variable, default in _SHARED_FILES.items()]
            credentials, self._credentials = self._credentials if files == self._files else None, None
            if not (credentials := credentials or Session().get_credentials()):
                raise NoCredentialsError
            frozen = credentials.get_frozen_credentials()
            self._credentials, self._files = credentials, files
            return frozen


def _changed_at(name: str) -> int:
    path = Path(name).expanduser()
    return path.stat().st_mtime_ns if path.exists() else 0


_identity = _Identity()


def sign(request: "httpx.Request", service: str, region: str) -> None:
    """Blocks: botocore is slow to import, and credentials may come from a program or over the network."""
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest

    # It logs session tokens, and what a credential_process printed.
    logging.getLogger("botocore").setLevel(logging.CRITICAL)
    try:
        credentials = _identity.current()
    except Exception as error:
        # Its message may quote a secret.
        kind = type(error).__name__
        raise CannotSign(f"{_CAUSES.get(kind, 'The AWS credentials could not be loaded.')} ({kind})") from None
    covered = {name: value for name, value in request.headers.items() if name.startswith(("host", "x-amz"))}
    signed = AWSRequest(request.method, str(request.url), covered, request.content)
    SigV4Auth(credentials, service, region).add_auth(signed)
    request.headers.update(dict(signed.headers))
