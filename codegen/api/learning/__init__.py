"""From the project file and its data to the stored program, and replacing that program."""
