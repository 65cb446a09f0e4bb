"""The tools that each tenant switched off. A setting, not a measurement, so it is stored with the accounts."""
