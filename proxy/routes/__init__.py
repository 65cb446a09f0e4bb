"""The providers. Each is found without being listed anywhere."""
