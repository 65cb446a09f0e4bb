"""Where other apps follow what the dashboard stores. A receiver that raises is logged, and harms nothing else."""

from django.dispatch import Signal

batch_written = Signal()
"""After a batch is committed, on the thread that wrote it. Gives `batch`, a list of (Outcome, Request) pairs."""

pruned = Signal()
"""After retention removed something, for tables that have no foreign key to a request.

Gives `before`, in epoch milliseconds, and `text_only`: whether only text from before then is to go, or everything.
"""
