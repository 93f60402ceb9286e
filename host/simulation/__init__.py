"""A user's Python plant in closed loop with the controller (docs/simulation.md)."""
