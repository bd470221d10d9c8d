"""Drawing boards as text and as pictures."""

import os

from fcgym.render.image import draw_board

__all__ = ["draw_board"]

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # it would print among the results
