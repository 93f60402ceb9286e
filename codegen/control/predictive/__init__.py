"""Model predictive control: `plan` checks what the user asks, and `search` builds the graph."""
