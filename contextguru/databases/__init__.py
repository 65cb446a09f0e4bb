"""The three databases: which holds what, their migration, and their backup."""
