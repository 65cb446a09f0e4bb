"""What managers have set as `max_rows`."""

from tenants.models import Tenant


def row_quotas() -> dict[str, int]:
    return dict(Tenant.objects.filter(max_rows__gt=0).values_list("pk", "max_rows"))
