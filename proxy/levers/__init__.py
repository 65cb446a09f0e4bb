"""Changes to a request as a whole. Each file holds one, and is found without being listed anywhere."""
