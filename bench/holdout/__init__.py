"""The comparison of treated sessions with sessions that were left alone."""
