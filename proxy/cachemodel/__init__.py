"""The provider's prompt cache as a model, and the policies over it. Pure: no I/O, no wire format."""
