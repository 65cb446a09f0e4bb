"""The providers. Each file holds one, and is found without being listed anywhere."""
