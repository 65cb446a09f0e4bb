import pytest

from proxy.config import Config
from proxy.errors import BadOption
from proxy.yaml_loader import parse_yaml, read_yaml

CLEAN = 'preset: economy\nexempt_tools:\n  - "café*"\ncache:\n  strategy: auto\n  keepalive_max_pings: 3\n'


def test_a_bare_off_names_the_preset():
    assert parse_yaml(Config, "preset: off", "config.yaml").preset == "off"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        f"---\n# “Ours”,\xa0for\tnow\n{CLEAN.replace('3', '&n 3  ')}...".encode(),
        CLEAN.replace("  strategy: auto", "  <<: {strategy: auto, keepalive_max_pings: 9}").encode(),
        b'{"preset": "economy", "exempt_tools": ["caf\\u00e9*"], "cache": {"strategy": "auto", '
        b'"keepalive_max_pings": "3"}}',
    ],
    ids=["Notepad", "PowerShell", "comments", "merge key", "JSON"],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "config.yaml").write_bytes(saved)
    config = read_yaml(Config, tmp_path / "config.yaml")
    assert (config.preset, config.exempt_tools) == ("economy", ("café*",))
    assert (config.cache.strategy, config.cache.keepalive_max_pings) == ("auto", 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("presett: safe", "presett: unknown key"),
        ("preset: turbo", "preset: unknown preset 'turbo'"),
        ("pipeline: [zip]", "unknown component 'zip'"),
        ("exempt_tools: Bash", "exempt_tools: should be a list"),
        ("preset: [", "line 1: "),
        ("preset: !!bool safe", "cannot read a value"),
        (CLEAN + "cache:\n  keepalive: false", "line 7: 'cache' is already set on line 4"),
        (CLEAN.replace('"café*"', "“café*”"), "line 3: a left double quotation mark"),
        (
            CLEAN.replace('*"', "*"),
            "line 7: found unexpected end of stream (while scanning a quoted scalar from line 3",
        ),
        (CLEAN.replace(": economy", ":\xa0economy"), "line 1: a no-break space"),
        (CLEAN.replace("  ", "\xa0\xa0"), "line 3: a no-break space"),
        (CLEAN.replace("  ", "\t"), "line 3: a tab"),
        (f"```yaml\n{CLEAN}```", "line 1: a backtick"),
        (CLEAN.encode("cp1252"), "text in another encoding at position 38; save it as plain UTF-8"),
    ],
    ids=range(14),
)
def test_a_fault_is_one_line_that_names_its_place(text, message):
    with pytest.raises(BadOption) as raised:
        parse_yaml(Config, text, "config.yaml")
    assert str(raised.value).startswith(f"config.yaml: {message}")
    assert "\n" not in str(raised.value)
