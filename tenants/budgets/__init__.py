"""Monthly budgets of accounts and teams: what they stand at, who is told, and whose traffic stops."""
