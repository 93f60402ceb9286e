"""Emitted C in a user's own firmware: built by their compiler, for their core, and run here."""
