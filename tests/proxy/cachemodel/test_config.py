import pytest

from contextguru.options import ServerOptions
from contextguru.remembered import choices_at_start
from proxy.choices import resolve
from proxy.errors import BadOption
from proxy.options import ProxyOptions


def resolved(folder, block, flag=None):
    (path := folder / "config.yaml").write_text(f"cache: {{{block}}}")
    return resolve(choices_at_start(ProxyOptions(config=path, cache_strategy=flag), ServerOptions())).config.cache


def test_a_strategy_fills_only_the_keys_left_unset(tmp_path):
    assert resolved(tmp_path, "strategy: 1-ping").keepalive_max_pings == 1
    cache = resolved(tmp_path, "strategy: 1-ping, keepalive_max_pings: 4")
    assert (cache.keepalive, cache.keepalive_max_pings) == (True, 4)


def test_the_flag_overrides_the_files_strategy_and_keeps_its_ceiling(tmp_path):
    block = "strategy: adaptive, keepalive: true, keepalive_max_usd_per_ping: 0.1"
    assert not resolved(tmp_path, block, "none").keepalive
    cache = resolved(tmp_path, block, "auto")
    assert (cache.strategy, cache.keepalive_idle_seconds, cache.keepalive_max_usd_per_ping) == ("auto", 240, 0.1)


@pytest.mark.parametrize(
    ("block", "flag", "named"),
    [
        ("strategy: fast", None, "choose from none, adaptive"),
        ("", "fast", "--cache-strategy"),
        ("keepalive_idle_seconds: 300", None, "keepalive_idle_seconds"),
        ("keepalive_max_pings_1h: 4", None, "keepalive_max_pings_1h"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, block, flag, named):
    with pytest.raises(BadOption, match=named):
        resolved(tmp_path, block, flag)
