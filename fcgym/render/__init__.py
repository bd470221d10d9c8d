"""Boards as text and pictures, and the two ways to play by hand."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # it would print among the results
