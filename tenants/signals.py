"""Where other apps follow the accounts."""

from django.dispatch import Signal

audited = Signal()
"""In the process that made a change, once it is committed."""

account_changed = Signal()
"""In every worker, for each audit entry: at once where it was written, within seconds elsewhere. Never on the loop.

Gives `tenant`, an id or "" for the whole service, and the entry's `field` and `after`.
"""
