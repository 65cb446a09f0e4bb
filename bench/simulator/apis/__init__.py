"""The provider's side of each wire format."""
