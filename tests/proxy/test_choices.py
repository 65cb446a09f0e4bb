from dataclasses import replace

from proxy.cachemodel.config import CacheConfig
from proxy.choices import AccountChoices, ServerChoices, resolve
from proxy.config import Config
from proxy.options import ProxyOptions

REMEMBERED = ServerChoices(flags=ProxyOptions(), preset="economy", strategy="auto")


class PingsEverything:
    def cache(self, own, now):
        return CacheConfig(strategy="2-ping", keepalive_subscription=True)

    def session_caches(self, own, now):
        return {"a session": self.cache(own, now)}


def chosen(*choices):
    config = resolve(*choices).config
    return config.preset, config.cache.strategy


def test_a_flag_or_a_file_beats_what_was_remembered():
    flagged = replace(REMEMBERED, flags=ProxyOptions(preset="safe", cache_strategy="1-ping"))
    assert chosen(REMEMBERED) == ("economy", "auto")
    assert chosen(flagged) == ("safe", "1-ping")
    assert chosen(replace(REMEMBERED, file=Config(preset="off"))) == ("off", "none")
    assert chosen(replace(flagged, file=Config(preset="off"))) == ("off", "1-ping")


def test_a_manager_beats_an_accounts_document_but_not_its_opt_outs():
    account = AccountChoices(tenant="7", document=Config(preset="safe"))
    managed = replace(account, plan=PingsEverything())
    assert chosen(REMEMBERED, account) == ("safe", "none")
    assert chosen(REMEMBERED, managed) == ("safe", "2-ping")
    pinged = resolve(REMEMBERED, managed)
    assert not pinged.config.cache.keepalive_subscription
    assert not pinged.session_caches["a session"].keepalive_subscription
    spared = resolve(REMEMBERED, replace(managed, keepalive_opt_out=True))
    assert (spared.config.cache.in_use, spared.session_caches, spared.may_ping()) == (False, {}, False)


def test_what_the_operator_turned_off_is_off_for_every_account():
    account = AccountChoices(tenant="7", document=Config(mode="sync"))
    caller = resolve(ServerChoices(flags=ProxyOptions(mode="observe", store=False)), account)
    assert (caller.config.mode, caller.config.store.enabled, caller.capture_content) == ("observe", False, False)


def test_components_are_built_once_and_not_for_each_request():
    assert resolve(REMEMBERED).config.steps is resolve(REMEMBERED).config.steps


def test_the_default_strategy_yields_to_any_choice():
    default = ServerChoices(flags=ProxyOptions(), default_strategy="adaptive")
    ceiling = replace(default, file=Config(cache={"keepalive_max_usd_per_ping": 0.1}))
    assert chosen(default)[1] == chosen(ceiling)[1] == "adaptive"
    assert resolve(ceiling).config.cache.keepalive_max_usd_per_ping == 0.1
    for choice in (
        {"strategy": "none"},
        {"preset": "off"},
        {"flags": ProxyOptions(cache_strategy="none")},
        {"file": Config(cache={"keepalive": False})},
        {"default_strategy": None},
    ):
        assert not resolve(replace(default, **choice)).config.cache.in_use, choice
