"""Predictions, metrics and requirements in; certificates, decisions and alarms out."""
