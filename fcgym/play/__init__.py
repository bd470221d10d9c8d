"""Playing and watching, in a window or a terminal."""
