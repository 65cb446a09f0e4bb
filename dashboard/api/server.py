"""Routes about the server and the caller."""

from ninja import Router

from dashboard.access import Scope, ViewerRequest
from dashboard.reports import server

router = Router(tags=["server"])


@router.get("/whoami", auth=Scope.PUBLIC, response=server.WhoAmI)
def get_whoami(request: ViewerRequest) -> server.WhoAmI:
    """Answers 200 to everyone, signed in or not."""
    return server.whoami(request.auth)


@router.get("/config", auth=Scope.MANAGER, response=server.Configuration)
def get_config(request: ViewerRequest) -> server.Configuration:
    """The server's resolved configuration, without its secrets."""
    return server.configuration()


@router.get("/capture", auth=Scope.TENANT, response=server.Capture)
def get_capture(request: ViewerRequest) -> server.Capture:
    """The health of the recorder. A hosted user who is not a manager gets only the mode."""
    return server.capture(request.auth)


@router.get("/me/limits", auth=Scope.TENANT, response=server.Limits, exclude_none=True)
def get_limits(request: ViewerRequest) -> server.Limits:
    """How much of the caller's subscription was used, as of its latest reply."""
    return server.limits(request.auth)
