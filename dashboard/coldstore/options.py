"""The options of cold storage, quotas and disk pressure."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from proxy.options import Duration, Options


class ColdOptions(Options):
    archive_remote: str = ""
    """An rclone path, such as s3:bucket/guru, that takes sessions before they are deleted. Unset: they are deleted."""
    rclone: str = "rclone"
    """The program."""
    rclone_config: Path | None = None
    """Its configuration file, if not its default."""
    archive_bwlimit: str = ""
    """The bandwidth that uploads may use, as rclone writes it: 10M."""
    archive_content_after: Duration = 24 * 3600
    """How long a session is idle before its text moves to cold storage; 0 is never."""
    archive_session_after: Duration = 720 * 3600
    """How long a session is idle before all of it moves; 0 is never."""
    archive_interval: Annotated[Duration, Field(gt=0)] = 15 * 60
    """How often idle sessions are looked for."""
    archive_batch: PositiveInt = 50
    """Idle sessions moved each time."""
    archive_required: bool = True
    """Off: when the disk is nearly full, sessions that failed to upload are deleted all the same."""
    dashboard_max_rows_per_tenant: NonNegativeInt | None = None
    """Requests kept for one account; 0 is no limit. Unset: 1000000 in a hosted service, and no limit otherwise."""
    dashboard_disk_high: Annotated[float, Field(le=1)] = 0.90
    """The share of the disk in use at which old sessions are evicted, until it is 0.05 lower; negative is never."""
    dashboard_min_keep_bytes: NonNegativeInt = 1 << 30
    """A full disk never shrinks the metrics database below this."""
