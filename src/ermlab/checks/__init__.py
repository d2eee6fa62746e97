"""Checks of the test itself: signs that a measured error says little about new cases.

A workflow describes its rows as a `CheckInput`, and `registry.run_checks` runs every check that
those rows allow. The checks are evidence and no proof, and they change no model and no bound.

A sign-off starts fast, so no module here imports scikit-learn before it needs it.
"""
