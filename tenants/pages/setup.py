"""The Setup tab: what to paste where."""

import json
from dataclasses import dataclass

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse

from dashboard.adapt.window import window_choice
from dashboard.pages import render_tab
from proxy.cachemodel.compaction import WINDOW_HEADER
from tenants.addresses import base_url
from tenants.credentials import TOKEN_HEADER
from tenants.models import Service, Tenant, Token
from tenants.pages import fleet
from tenants.pages.actions import Action, serve, signed_in
from tenants.pages.tokens import lifetime_field, name_field
from tenants.services import tokens
from tenants.traffic.tenancy import config_of

_PLACEHOLDER = "YOUR_TOKEN"
_CLAUDE_CLOUDS = {
    "bedrock": "Export your Bedrock API key as AWS_BEARER_TOKEN_BEDROCK.",
    "mantle": "Export your Bedrock API key as AWS_BEARER_TOKEN_BEDROCK.",
    "vertex": "Keep your ANTHROPIC_VERTEX_PROJECT_ID and CLOUD_ML_REGION.",
    "foundry": "Unset ANTHROPIC_FOUNDRY_RESOURCE.",
}
"""What else there is to do on each."""
_ABOUT_THE_WINDOW = (
    " Your preset has long threads compacted earlier. If you set your own window, or turned compaction off, leave out"
    " the two lines that name one. A holdout measures it only under `context-guru run`."
)


@dataclass(frozen=True)
class Recipe:
    agent: str
    summary: str
    snippets: dict[str, str]
    """By what to do with each."""


class NewTokenForm(Action):
    label = name_field("laptop")

    def prepare(self) -> None:
        self.fields["days"] = lifetime_field()

    def act(self) -> HttpResponse:
        return setup_page(self.request, tokens.issue(self.actor, self.actor, **self.cleaned_data))


class ScriptTokenForm(NewTokenForm):
    label = name_field("HR sync", required=True)
    scopes = forms.MultipleChoiceField(label="It may", choices=Token.Scope, widget=forms.CheckboxSelectMultiple)

    def act(self) -> HttpResponse:
        token = tokens.issue(self.actor, self.actor, **self.cleaned_data)
        return render_tab(self.request, "setup", "tenants/script_token.html", {"token": token})


def setup_page(request: HttpRequest, token: str) -> HttpResponse:
    """With a token that was just made. It is in this one response, and in no session or cookie."""
    return render_tab(request, "setup", "tenants/setup.html", {"token": token, **_context(request, token)})


def setup(request: HttpRequest) -> HttpResponse:
    context = _context(request, _PLACEHOLDER) | {
        "placeholder": _PLACEHOLDER,
        "fleet_file": json.dumps(fleet.managed_settings(request), indent=2),
        "fleet_places": fleet.PLACES,
    }
    actions = {"new_token": NewTokenForm, "script_token": ScriptTokenForm}
    return serve(request, "setup", "tenants/setup.html", actions, context)


def _context(request: HttpRequest, token: str) -> dict[str, object]:
    cache = config_of(signed_in(request), Service.current().default_config).cache
    return {"url": base_url(request), "recipes": _recipes(request, token), "keeps_warm": cache.keepalive}


def _recipes(request: HttpRequest, token: str) -> list[Recipe]:
    owner, url, recipes = signed_in(request), base_url(request), []
    choice = window_choice(owner.pk, config_of(owner, Service.current().default_config))
    window = choice.tokens if choice.is_on else None
    if (server_key := _uses_server_key(owner, "anthropic")) is not None:
        recipes.append(_claude_code(f"{url}/anthropic", token, window, server_key=server_key))
    if (server_key := _uses_server_key(owner, "openai")) is not None:
        recipes.append(_codex(f"{url}/openai/v1", token, server_key=server_key))
    for cloud in _CLAUDE_CLOUDS:
        if (server_key := _uses_server_key(owner, cloud)) is not None:
            recipes.append(_claude_code_on(cloud, url, token, window, server_key=server_key))
    if (server_key := _uses_server_key(owner, "azure")) is not None:
        recipes.append(_codex_on_azure(f"{url}/azure", token, server_key=server_key))
    return recipes


def _uses_server_key(owner: Tenant, provider: str) -> bool | None:
    """None if the account has no such upstream."""
    upstream = settings.UPSTREAMS.chosen(provider, getattr(owner, f"up_{provider}"))
    return None if upstream is None else upstream.credentials is not None


def _summary(*, server_key: bool) -> str:
    if server_key:
        return "This service has its own provider key, so your token takes the place of one."
    return "Keep your own provider key. It goes to the provider as it is, and is never stored."


def _claude_code(url: str, token: str, window: int | None, *, server_key: bool) -> Recipe:
    wanted = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_AUTH_TOKEN": token if server_key else "",
        "ENABLE_TOOL_SEARCH": "true",
    }
    return _with_variables("Claude Code", _summary(server_key=server_key), wanted, "" if server_key else token, window)


def _claude_code_on(cloud: str, url: str, token: str, window: int | None, *, server_key: bool) -> Recipe:
    (variable, path), advice = fleet.BASE_URLS[cloud], _CLAUDE_CLOUDS[cloud]
    wanted = {f"CLAUDE_CODE_USE_{cloud.upper()}": "1", variable: url + path}
    if server_key:
        wanted[f"CLAUDE_CODE_SKIP_{cloud.upper()}_AUTH"] = "1"
    needs_advice = not server_key or cloud not in ("bedrock", "mantle")
    summary = f"{_summary(server_key=server_key)} {advice * needs_advice}".strip()
    return _with_variables(f"Claude Code on {cloud.title()}", summary, wanted, token, window)


def _with_variables(agent: str, summary: str, wanted: dict[str, str], token: str, window: int | None) -> Recipe:
    headers = {TOKEN_HEADER: token, WINDOW_HEADER: window}
    wanted = wanted | {
        "ANTHROPIC_CUSTOM_HEADERS": "\n".join(f"{name}: {value}" for name, value in headers.items() if value),
        "CLAUDE_CODE_AUTO_COMPACT_WINDOW": str(window or ""),
    }
    variables = {name: value for name, value in wanted.items() if value}
    snippets = {
        "Try it in one shell": "".join(f'export {name}="{value}"\n' for name, value in variables.items()) + "claude",
        "To keep it, add this to ~/.claude/settings.json": json.dumps({"env": variables}, indent=2),
    }
    return Recipe(agent, summary + (_ABOUT_THE_WINDOW if window else ""), snippets)


def _codex(url: str, token: str, *, server_key: bool) -> Recipe:
    own_key = "" if server_key else 'env_key = "OPENAI_API_KEY"\n'
    toml = (
        'model_provider = "context-guru"\n\n[model_providers.context-guru]\nname = "context-guru"\n'
        f'base_url = "{url}"\nwire_api = "responses"\n{own_key}http_headers = {{ "{TOKEN_HEADER}" = "{token}" }}'
    )
    identity = f'api_key="{token}"' if server_key else f'default_headers={{"{TOKEN_HEADER}": "{token}"}}'
    snippets = {
        "Add this to ~/.codex/config.toml, with its first line above any [table]": toml,
        "With the Python SDK": f'OpenAI(base_url="{url}", {identity})',
    }
    return Recipe("Codex and OpenAI clients", _summary(server_key=server_key), snippets)


def _codex_on_azure(url: str, token: str, *, server_key: bool) -> Recipe:
    own_key = "" if server_key else 'env_key = "AZURE_OPENAI_API_KEY"\n'
    toml = (
        'model_provider = "azure"\n\n[model_providers.azure]\nname = "Azure"\n'
        f'base_url = "{url}"\nwire_api = "responses"\n{own_key}http_headers = {{ "{TOKEN_HEADER}" = "{token}" }}'
    )
    snippets = {"Put this in ~/.codex/config.toml, with its first line above any [table]": toml}
    return Recipe("Codex on Azure OpenAI", _summary(server_key=server_key), snippets)
