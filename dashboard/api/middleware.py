"""Under /api/, the errors that Django itself answers are JSON too."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, JsonResponse

View = Callable[[HttpRequest], HttpResponse]


def json_errors(get_response: View) -> View:
    def respond(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        is_json = "json" in response.get("Content-Type", "")
        if response.status_code < 400 or is_json or not request.path.startswith("/api/"):
            return response
        reasons = {
            405: f"{request.method} is not allowed here; use {response.get('Allow')}",
            500: "the server failed; its log has the cause",
        }
        text = reasons.get(response.status_code, response.reason_phrase.lower())
        response.content = JsonResponse({"error": text}).content
        response["Content-Type"] = "application/json"
        return response

    return respond
