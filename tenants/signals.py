"""Where other apps follow the accounts."""

from django.dispatch import Signal

purging = Signal()
"""Before a tenant's rows are removed, for data that is not in a table. Gives `tenant`, its id.

A receiver may return counts for the answer's `purged`. If it raises `Refused`, nothing more is removed.
"""

audited = Signal()
"""In the process that made a change, once it is committed."""

account_changed = Signal()
"""In every worker, for each audit entry: at once where it was written, within seconds elsewhere. Never on the loop.

Gives `tenant`, an id or "" for the whole service, and the entry's `field` and `after`.
"""
