"""Small learned controllers as verified fixed-point C and SCL."""
