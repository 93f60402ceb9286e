"""The modelled cost of one step on a board (docs/boards.md)."""

from codegen.host.cycles.cost import StepCost, step_cost

__all__ = ["StepCost", "step_cost"]
