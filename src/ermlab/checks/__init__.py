"""Checks of the test itself: signs that a held-out error says little about new cases.

`of_audit.check_trial` runs those that an audit allows, and `of_predictions.check_predictions` those
that a table of predictions does. `acceptance.accept` lets a user go on after a false alarm.

The checks are rules of thumb. They read the held-out rows, but change no model and no bound.
"""

KINDS = ("target_leak", "copies", "shared_entity", "order", "shift", "unused_weights")
