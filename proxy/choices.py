"""Everyone's choices, and the one order in which they become a `Caller`. A local proxy is the case of one account."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Protocol

from proxy.cachemodel.config import CacheConfig
from proxy.caller import LOCAL_TENANT, Caller, Upstream
from proxy.config import Config
from proxy.options import ProxyOptions
from proxy.presets import DEFAULT_PRESET

NO_UPSTREAM = Upstream(base_url="")


@dataclass(frozen=True, kw_only=True)
class ServerChoices:
    flags: ProxyOptions
    """Or their variables."""
    file: Config | None = None
    preset: str | None = None
    """Remembered, like the next two."""
    strategy: str | None = None
    subscription_pings: bool = False
    default_strategy: str | None = None
    """For a user who has chosen none."""
    captures_content: bool = False
    can_store: bool = True


class Plan(Protocol):
    """What managers lay over an account's own cache settings."""

    def cache(self, own: CacheConfig, now: float) -> CacheConfig: ...

    def session_caches(self, own: CacheConfig, now: float) -> Mapping[str, CacheConfig]: ...


@dataclass(frozen=True, kw_only=True)
class Locks:
    """What managers have fixed for an account."""

    document: Config
    """The account's, with the locked preset and cache strategy in it."""
    holdout: float | None
    """None follows the server, since the account's own could undo every other lock."""
    tool_filter: bool


@dataclass(frozen=True, kw_only=True)
class AccountChoices:
    tenant: str = LOCAL_TENANT
    document: Config | None = None
    """A hosted account's YAML, over the managers' default."""
    locks: Locks | None = None
    plan: Plan | None = None
    holdout: float | None = None
    consents_to_capture: bool = True
    keepalive_opt_out: bool = False
    keepalive_subscription: bool = False
    may_ping: Callable[[], bool] = lambda: True


LOCAL_ACCOUNT = AccountChoices()


def resolve(
    server: ServerChoices,
    account: AccountChoices = LOCAL_ACCOUNT,
    *,
    upstream: Upstream = NO_UPSTREAM,
    listed_tools: tuple[str, ...] = (),
    now: float = 0,
) -> Caller:
    """Each step beats those before it. It runs for every request, and reads only memory."""
    flags = server.flags

    # 1. The file. With none, the flag's preset, or what was remembered.
    config = server.file or _preset(flags.preset or server.preset or DEFAULT_PRESET)
    strategy = None if server.file else server.strategy

    # 2. The other flags.
    strategy = flags.cache_strategy or strategy
    caching = config.cache.with_strategy(strategy) if strategy else config.cache
    if server.default_strategy and (config.pipeline or config.preset != "off"):
        caching = caching.or_strategy(server.default_strategy)
    if server.subscription_pings:
        caching = caching.model_copy(update={"keepalive_subscription": True})
    mode = flags.mode or config.mode
    store = config.store if flags.store is None else config.store.model_copy(update={"enabled": flags.store})

    # 3. A hosted account's document, but for what the operator turned off for everyone.
    if account.document:
        config, caching = account.document, account.document.cache
        mode = mode if mode == "observe" else config.mode
        store = config.store if store.enabled else store
    holdout = account.holdout or flags.holdout

    # 4. The managers' locks, then their strategies, and sessions' own overrides.
    if locks := account.locks:
        config, caching = locks.document, locks.document.cache
        holdout = flags.holdout if locks.holdout is None else locks.holdout
        listed_tools = () if locks.tool_filter else listed_tools
    sessions: Mapping[str, CacheConfig] = {}
    if account.plan:
        caching, sessions = account.plan.cache(caching, now), account.plan.session_caches(caching, now)

    # 5. The account's opt-outs.
    if account.keepalive_opt_out:
        caching, sessions = CacheConfig(), {}
    if account.document:
        consent = {"keepalive_subscription": account.keepalive_subscription}
        caching = caching.model_copy(update=consent)
        sessions = {session: each.model_copy(update=consent) for session, each in sessions.items()}

    # 6. An edit that cannot be stored could not be repeated after a restart.
    mode = mode if server.can_store else "observe"

    return Caller(
        tenant=account.tenant,
        # Handing the steps on keeps each copy from building its own.
        config=config.model_copy(update={"cache": caching, "mode": mode, "store": store, "steps": config.steps}),
        upstream=upstream,
        excluded_tools=listed_tools,
        holdout=holdout,
        is_locked=bool(locks),
        capture_content=server.captures_content and account.consents_to_capture,
        may_use_cheap_model=not account.document,
        session_caches=sessions,
        may_ping=(lambda: False) if account.keepalive_opt_out else account.may_ping,
    )


@cache
def _preset(name: str) -> Config:
    return Config(preset=name)
