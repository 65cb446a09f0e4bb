"""Totals by period. They are written with the requests, and outlast them."""
