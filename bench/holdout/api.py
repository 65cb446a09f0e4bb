from ninja import Query, Router

from bench.holdout.report import Holdout, holdout
from dashboard.access import Scope, ViewerRequest
from dashboard.database import snapshot
from dashboard.filters import Filters, Text

router = Router(tags=["evidence"])
router.add_decorator(snapshot())


@router.get("/holdout", auth=Scope.TENANT, response=Holdout)
def get_holdout(request: ViewerRequest, filters: Query[Filters], experiment: Text = "") -> Holdout:
    """Treated sessions against those left alone. Sessions count whole: filters but `tenant` affect only `basis`."""
    return holdout(filters.select(request.auth), experiment)
