"""Claude Code's managed settings for every machine of a company.

They name the service and no more. A managed variable beats the user's, so a header here would replace each person's
token, and an `apiKeyHelper` or key their subscription.
"""

from django.conf import settings
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from tenants.addresses import base_url

FILE = "context-guru.json"
PLACES = {
    "macOS": f"/Library/Application Support/ClaudeCode/managed-settings.d/{FILE}",
    "Linux and WSL": f"/etc/claude-code/managed-settings.d/{FILE}",
    "Windows": rf"C:\Program Files\ClaudeCode\managed-settings.d\{FILE}",
}
BASE_URLS = {
    "anthropic": ("ANTHROPIC_BASE_URL", "/anthropic"),
    "bedrock": ("ANTHROPIC_BEDROCK_BASE_URL", "/bedrock"),
    "mantle": ("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "/mantle"),
    "vertex": ("ANTHROPIC_VERTEX_BASE_URL", "/vertex/v1"),
    "foundry": ("ANTHROPIC_FOUNDRY_BASE_URL", "/foundry"),
}
"""Claude Code's variable for each provider, and the path that it is given."""


def managed_settings(request: HttpRequest) -> dict[str, dict[str, str]]:
    url, served = base_url(request), settings.UPSTREAMS.by_provider
    env = {variable: url + path for provider, (variable, path) in BASE_URLS.items() if served[provider]}
    return {"env": env | {"CONTEXT_GURU_URL": url} | ({"ENABLE_TOOL_SEARCH": "true"} if served["anthropic"] else {})}


@require_safe
def download(request: HttpRequest) -> JsonResponse:
    headers = {"Content-Disposition": f'attachment; filename="{FILE}"'}
    return JsonResponse(managed_settings(request), json_dumps_params={"indent": 2}, headers=headers)
