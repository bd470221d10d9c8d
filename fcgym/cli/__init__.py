"""The command line: a module for each command. The flags are public, the functions are not."""
