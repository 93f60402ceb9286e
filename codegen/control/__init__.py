"""Writing a controller: its signals, its models, and ready-made parts."""
