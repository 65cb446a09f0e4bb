import pytest
import yaml
from pydantic import RootModel

from proxy.config import Config
from proxy.errors import BadOption
from proxy.yaml_loader import dump_yaml, parse_yaml, read_yaml

CLEAN = 'preset: economy\nexempt_tools:\n  - "café*"\ncache:\n  strategy: auto\n  keepalive_max_pings: 3\n'


def test_a_stored_document_means_what_it_did_under_pyyaml_and_is_written_back_the_same():
    text = "z: [off, On, yes, NO, y, N, 'off', 1e3, 1.0e3, 1.0e-7, 010, 1_000, 1:30, 0x1f, ~, '', 2026-01-02]\na: é"
    read = parse_yaml(RootModel[dict], text, "stored").root
    assert repr(read) == repr(yaml.safe_load(text))
    assert repr(parse_yaml(RootModel[dict], dump_yaml(read), "stored").root) == repr(read)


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
        (CLEAN + "preset: SECRET", 'line 7: found duplicate key "preset"'),
        ("[" * 500, "line 1: maximum depth"),
        ("a: &a [*a]", "more than 100,000"),
        ("k0: &k0 {a: 1}\n" + "".join(f"k{n + 1}: &k{n + 1} {{<<: [*k{n}, *k{n}]}}\n" for n in range(60)), "more than"),
        (CLEAN.replace('"café*"', "“café*”"), "line 3: a left double quotation mark"),
        (
            CLEAN.replace('*"', "*"),
            "line 7: found unexpected end of stream (while scanning a quoted scalar from line 3",
        ),
        (CLEAN.replace(": economy", ":\xa0economy"), "line 1: a no-break space"),
        (CLEAN.replace("  ", "\xa0\xa0"), "line 3: a no-break space"),
        (CLEAN.replace("  ", "\t"), r"line 3: found character '\t'"),
        (f"```yaml\n{CLEAN}```", "line 1: found character '`'"),
        (CLEAN.encode("cp1252"), "text in another encoding at position 38; save it as plain UTF-8"),
    ],
    ids=range(17),
)
def test_a_fault_is_one_line_that_names_its_place(text, message):
    with pytest.raises(BadOption) as raised:
        parse_yaml(Config, text, "config.yaml")
    assert str(raised.value).startswith(f"config.yaml: {message}")
    assert "\n" not in str(raised.value)
    assert "SECRET" not in str(raised.value)
