"""Lasting label IDs: which found cluster is which, and what to tell consumers when that changes."""

from viewkeel.model.identity.register import Alignment, Register

__all__ = ["Alignment", "Register"]
