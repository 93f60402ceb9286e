"""Recording a machine into a table that `train` reads (docs/recording.md)."""
