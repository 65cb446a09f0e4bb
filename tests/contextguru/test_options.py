import pytest

from contextguru.cli.flags import Parser, add_flags, variables_from
from contextguru.options import GROUPS, ServerOptions, from_environment
from contextguru.remembered import choices_at_start
from dashboard.options import DashboardOptions
from proxy.choices import resolve
from proxy.errors import BadOption
from proxy.field_docs import field_doc
from proxy.options import ProxyOptions

FIELDS = [(model, name) for model in GROUPS.values() for name in model.model_fields]


def read(model, *flags, **environ):
    add_flags(parser := Parser())
    return from_environment(model, environ | variables_from(parser.parse_flags(flags)))


def resolve_config(flags):
    return resolve(choices_at_start(flags, ServerOptions())).config


@pytest.fixture
def config_file(tmp_path):
    def write(text):
        (path := tmp_path / "config.yaml").write_text(text)
        return str(path)

    return write


def test_a_flag_beats_its_variable_which_beats_the_file(config_file):
    file = config_file("preset: off\nmode: observe\nstore: {enabled: false}")

    def resolved(*flags, **environ):
        config = resolve_config(read(ProxyOptions, "--preset", "safe", *flags, CONFIG=file, **environ))
        return config.preset, config.mode, config.store.enabled

    assert resolved() == ("off", "observe", False)
    assert resolved(MODE="sync", STORE="1") == ("off", "sync", True)
    assert resolved("--mode=observe", "--store=no", MODE="sync", STORE="1") == ("off", "observe", False)


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("on", "off"), ("YES", "No"), ("true", "false")])
def test_a_switch_takes_the_usual_words(yes, no):
    assert read(DashboardOptions, f"--dashboard={yes}", DASHBOARD=no).dashboard
    assert not read(DashboardOptions, "--dashboard", no, DASHBOARD=yes).dashboard
    assert read(DashboardOptions, "--dashboard", "--dashboard-queue", "1", DASHBOARD=no).dashboard


@pytest.mark.parametrize(
    ("written", "address"),
    [("", "127.0.0.1:4000"), ("80", "127.0.0.1:80"), (":80", "0.0.0.0:80"), ("[::1]:80", "[::1]:80")],
)
def test_the_server_stays_on_loopback_unless_told_otherwise(written, address):
    assert str(read(ServerOptions, LISTEN_ADDR=written).listen) == address


@pytest.mark.parametrize(
    ("model", "flags", "environ", "cause"),
    [
        (ServerOptions, ["--listen", "localhost"], {}, r"--listen \(LISTEN_ADDR\): write HOST:PORT"),
        (ServerOptions, ["--listen", ":70000"], {}, "--listen"),
        (ServerOptions, ["--allowed-hosts", "https://a.test"], {}, "--allowed-hosts.*no scheme"),
        (ServerOptions, ["--server-keys"], {}, "needs ANTHROPIC_API_KEY"),
        (ServerOptions, ["--server-keys", "--listen", ":1"], {"OPENAI_API_KEY": "SECRET"}, "needs PROXY_TOKEN"),
        (ServerOptions, ["--api-key=SECRET"], {}, "unknown flag --api-key"),
        (ServerOptions, ["SECRET"], {}, "must follow a flag"),
        (ServerOptions, ["--openai-upstream", "https://SECRET@a.test"], {}, "--openai-upstream.*no user"),
        (ServerOptions, ["--openai-upstream", "a.test/SECRET"], {}, "--openai-upstream.*http://"),
        (ProxyOptions, [], {"INJECT_EXPAND": "maybe"}, "^INJECT_EXPAND: "),
        (DashboardOptions, [], {"DASHBOARD_RETENTION": "a week"}, "DASHBOARD_RETENTION.*write a duration"),
    ],
)
def test_a_bad_option_is_named_but_its_value_is_not_repeated(model, flags, environ, cause):
    with pytest.raises(BadOption, match=cause) as refusal:
        read(model, *flags, **environ)
    assert "SECRET" not in str(refusal.value)


def test_a_blank_key_is_as_good_as_none(config_file):
    assert resolve_config(read(ProxyOptions, CONFIG=config_file("components:\nstore:"))).store.enabled


@pytest.mark.parametrize("text", ["expand: {fixed: true}", "store: {ttl: 1}", "pipline:"])
def test_a_misspelt_key_is_still_refused(config_file, text):
    with pytest.raises(BadOption, match="unknown key"):
        resolve_config(read(ProxyOptions, CONFIG=config_file(text)))


def test_every_option_has_help():
    assert [name for model, name in FIELDS if not field_doc(model, name)] == []
