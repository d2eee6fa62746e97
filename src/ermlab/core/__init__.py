"""Boxes, domains, losses, input checks and the loops that every model shares."""
