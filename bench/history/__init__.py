"""A user's past conversations: read from their agents' transcripts, replayed, or put on the dashboard."""
