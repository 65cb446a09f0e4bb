"""Settings that a manager fixes, for the whole service or for one account."""
