"""What the targets are: their cores, clocks and memory, and the mailbox that they all serve."""
