"""Pages and terminal output from result objects. Nothing is computed here."""
