import pytest

from contextguru.options import ServerOptions, from_environment
from contextguru.server.local_admit import LocalAdmit
from proxy.caller import RequestHead
from proxy.errors import Refused

EXPORTED = {"ANTHROPIC_API_KEY": "server-key"}
SHARED = EXPORTED | {"SERVER_KEYS": "on", "PROXY_TOKEN": "letmein"}


async def credentials(environ, headers, provider="anthropic", address="127.0.0.1"):
    server = from_environment(ServerOptions, environ)
    admit = LocalAdmit(server)
    async with admit(RequestHead(provider=provider, headers=headers, address=address)) as (_, upstream):
        return upstream.credentials


async def test_an_exported_key_is_not_a_server_key():
    assert await credentials(EXPORTED, {}) is None


async def test_a_server_key_replaces_only_its_own_providers_credential():
    environ = EXPORTED | {"SERVER_KEYS": "on"}
    assert await credentials(environ, {}) == {"x-api-key": "server-key"}
    assert await credentials(environ, {}, "openai") is None


@pytest.mark.parametrize(
    "headers", [{"x-context-guru-token": "letmein"}, {"x-api-key": "letmein"}, {"authorization": "Bearer letmein"}]
)
async def test_the_token_opens_the_server_key_to_another_machine(headers):
    assert await credentials(SHARED, headers, address="192.0.2.1") == {"x-api-key": "server-key"}


@pytest.mark.parametrize(
    ("environ", "headers", "provider", "address"),
    [
        (SHARED, {}, "anthropic", "127.0.0.1"),
        (SHARED, {"x-api-key": "wröng"}, "anthropic", "192.0.2.1"),
        (SHARED, {"authorization": "Bearer letmein"}, "openai", "127.0.0.1"),
        (EXPORTED | {"SERVER_KEYS": "on"}, {}, "anthropic", "192.0.2.1"),
    ],
    ids=["no token", "wrong token", "token that would go upstream", "another machine and no token set"],
)
async def test_anyone_else_is_refused(environ, headers, provider, address):
    with pytest.raises(Refused) as refusal:
        await credentials(environ, headers, provider, address)
    assert refusal.value.status == 401
