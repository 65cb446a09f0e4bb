"""Cold storage through rclone, and the limits that move sessions there: quotas and disk pressure."""
