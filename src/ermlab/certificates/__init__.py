"""The certificate, and in `training` those that need no held-out rows."""

from ermlab.certificates.certificate import Certificate

__all__ = ["Certificate"]
