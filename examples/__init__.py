"""Example projects, one folder each."""
