"""C sources of the boards' firmware."""
