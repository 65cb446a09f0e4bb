"""What the proxy needs of an agent's AWS variables, to reach its region and to sign as it does."""

import configparser
import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from contextguru.agent_setup.clouds import BEDROCK, MANTLE, clouds_in, is_on

_BEARER = "AWS_BEARER_TOKEN_BEDROCK"
_SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN")
_FILES = (
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_CA_BUNDLE",
)
_IDENTITY = (
    *_SECRETS,
    *_FILES,
    "AWS_PROFILE",
    "AWS_ROLE_ARN",
    "AWS_ROLE_SESSION_NAME",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_ENDPOINT_URL_STS",
)
SWITCHES = (BEDROCK.switch, MANTLE.switch)
AWS_VARIABLES = (*_IDENTITY, _BEARER, "AWS_DEFAULT_PROFILE")
"""Where the agent uses AWS, the proxy has only those that `aws_of` gives. botocore would prefer the last."""


def signs(environ: Mapping[str, str]) -> bool:
    clouds = [each for each in clouds_in(environ) if each in (BEDROCK, MANTLE)]
    skipped = (is_on(environ, f"CLAUDE_CODE_SKIP_{each.route.upper()}_AUTH") for each in clouds)
    return not environ.get(_BEARER) and not all(skipped)


def aws_of(environ: Mapping[str, str]) -> dict[str, str]:
    """Empty unless the agent uses Bedrock. Given its own result, it gives the same again."""
    if not (found := {name: "1" for name in SWITCHES if is_on(environ, name)}):
        return {}
    found["AWS_REGION"] = region_of(environ)
    for name in (*(_IDENTITY if signs(environ) else ()), "AWS_EC2_METADATA_DISABLED"):
        if value := environ.get(name):
            # The proxy runs in another folder.
            found[name] = str(Path(value).expanduser().absolute()) if name in _FILES else value
    return found


def has_aws_secret(environ: Mapping[str, str]) -> bool:
    return not aws_of(environ).keys().isdisjoint(_SECRETS)


def aws_digest(environ: Mapping[str, str]) -> str:
    """Equal for two environments with the same region and credentials, and fit to be stored."""
    found = aws_of(environ)
    return hashlib.sha256(repr(sorted(found.items())).encode()).hexdigest()[:16] if found else ""


def region_of(environ: Mapping[str, str]) -> str:
    """In Claude Code's order."""
    return environ.get("AWS_REGION") or environ.get("AWS_DEFAULT_REGION") or _profile_region(environ) or "us-east-1"


def _profile_region(environ: Mapping[str, str]) -> str:
    profile, files = environ.get("AWS_PROFILE") or "default", configparser.RawConfigParser(strict=False)
    for variable, default in (("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")):
        # Its errors quote the file, which holds keys.
        with suppress(configparser.Error, UnicodeError):
            files.read(Path(environ.get(variable) or f"~/.aws/{default}").expanduser(), "utf-8-sig")
    regions = (files.get(section, "region", fallback="").split() for section in (profile, f"profile {profile}"))
    return next((words[0] for words in regions if words), "")
