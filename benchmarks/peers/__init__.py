"""The speed benchmark's models, its peers and its measuring. No peer's code is kept here."""
