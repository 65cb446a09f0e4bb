"""The inventory's routes."""

from ninja import Query, Router

from dashboard.access import Scope, ViewerRequest
from dashboard.filters import Filters, Selection
from dashboard.inventory.editing import ListEdit, edit
from dashboard.inventory.reports.prompt import PromptReport, prompt
from dashboard.inventory.reports.toolfilter import FilterReport, toolfilter
from dashboard.inventory.reports.tools import ToolsReport, tools
from dashboard.inventory.reports.uses import LastUsed, last_used
from dashboard.projects import require_own_names

router = Router(tags=["inventory"])


def _select(request: ViewerRequest, filters: Filters) -> Selection:
    require_own_names(request.auth)
    return filters.select(request.auth)


@router.get("/tools", auth=Scope.TENANT, response=ToolsReport)
def get_tools(request: ViewerRequest, filters: Query[Filters]) -> ToolsReport:
    """The tools and skills that were declared, what carrying them cost, and which were called."""
    return tools(request.auth, _select(request, filters))


@router.get("/tools/last-used", auth=Scope.TENANT, response=LastUsed)
def get_last_used(request: ViewerRequest, filters: Query[Filters]) -> LastUsed:
    """When each tool and skill was last called, over all that is retained."""
    return last_used(_select(request, filters))


@router.get("/prompt", auth=Scope.TENANT, response=PromptReport)
def get_prompt(request: ViewerRequest, filters: Query[Filters]) -> PromptReport:
    """The newest prefix, or that of `session`. Its text goes only to those who may read content."""
    return prompt(request.auth, _select(request, filters))


@router.get("/toolfilter", auth=Scope.TENANT, response=FilterReport)
def get_toolfilter(request: ViewerRequest, filters: Query[Filters]) -> FilterReport:
    """What is switched off, what that has saved, and what else could be."""
    return toolfilter(request.auth, _select(request, filters))


@router.post("/toolfilter", auth=Scope.TENANT, response=FilterReport)
def edit_toolfilter(request: ViewerRequest, change: ListEdit) -> FilterReport:
    """Switches one thing off or on again, for the caller's new threads. Locally, only from a trusted address."""
    edit(request.auth, change)
    return toolfilter(request.auth, Selection(tenant=request.auth.tenant))
