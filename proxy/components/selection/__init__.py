"""Which texts are old enough, or large enough, for a component to act on. No component lives here."""
