import pytest

from contextguru.cli.presets import main
from proxy.config import Config
from proxy.presets import PRESETS


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_is_explained_with_all_that_it_may_lose(name, capsys):
    main([name])
    shown = " ".join(capsys.readouterr().out.split())
    losses = [f"{step.name}: {step.loses}" for step in Config(preset=name).steps if step.loses]
    assert PRESETS[name].summary in shown
    assert f"May lose {' '.join(losses) or 'Nothing.'}" in shown


def test_the_list_names_the_default(capsys):
    main([])
    assert "conservative (default)" in capsys.readouterr().out
