"""A program on a machine, real or simulated: flashing, running live and recording."""
