"""Compiled rules, encodings and search. Internal: kernels do not check their arguments."""
