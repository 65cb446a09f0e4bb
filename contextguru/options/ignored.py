"""Options that deployments may set but that have nothing to control here. They load, with one warning."""

import logging
from collections.abc import Mapping

NEEDLESS_SWITCHES = ("DASHBOARD_LIFECYCLE_SIGNALS", "MAX_TENANCIES", "SESSION_STATE", "SESSION_STATE_METADATA_ONLY")
"""These are flags too."""
NEEDLESS_VARIABLES = (
    *NEEDLESS_SWITCHES,
    "BOB_UPSTREAM",
    "CACHE_MODE",
    "CG_LOG_PLAIN",
    "CONTEXT_GURU_CAPTURE",
    "CONTEXT_GURU_DUMP",
    "FORCE_MODEL",
    "MODEL_INFO",
    "MODEL_INFO_URL",
)


def warn_of_needless(environ: Mapping[str, str]) -> None:
    if found := [name for name in NEEDLESS_VARIABLES if environ.get(name)]:
        logging.getLogger(__name__).warning("These options have no effect: %s", ", ".join(found))
