"""Turns a function, a config or trained agents into an entry of the benchmark."""
