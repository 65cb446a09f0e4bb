"""What the components that call a model share. No component lives here."""
