import pytest

from proxy.config import Config
from proxy.documents import parse_yaml
from proxy.errors import BadOption


def test_a_bare_off_names_the_preset():
    assert parse_yaml(Config, "preset: off", "config.yaml").preset == "off"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("presett: safe", "config.yaml: presett: unknown key"),
        ("preset: turbo", "config.yaml: preset: unknown preset 'turbo'"),
        ("pipeline: [zip]", "config.yaml: unknown component 'zip'"),
        ("preset: [", "config.yaml: line 1: "),
    ],
)
def test_a_fault_is_one_line_that_names_its_place(text, message):
    with pytest.raises(BadOption) as raised:
        parse_yaml(Config, text, "config.yaml")
    assert str(raised.value).startswith(message)
    assert "\n" not in str(raised.value)
