"""From a program to the statement tree that every language prints."""
