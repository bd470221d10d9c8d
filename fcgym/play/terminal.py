"""Playing in a terminal, with typed moves, and watching in one."""

import sys
import time
from collections.abc import Iterable

from fcgym.game.card import Card
from fcgym.game.formats.move_list import parse_moves
from fcgym.play.controller import Controller
from fcgym.render.frames import Frame
from fcgym.render.text import board_text, wants_colour

HELP = """\
Type a move as its source and its target: 1-8 are the columns, a-d the cells and h is home.
  3a   column 3 to cell a            26v4   four cards from column 2 to the empty column 6
  52   column 5 onto column 2        h3s    the top spade back from home to column 3
Or type: click CARD (to its best place; again for the next), undo, redo, hint, rescue, finish,
autoplay, restart, help, quit."""
_CLEAR = "\x1b[H\x1b[J"


def play_in_terminal(controller: Controller, lines: Iterable[str]) -> None:
    print(HELP)
    _show(controller)
    if controller.game.is_won:
        return
    for line in lines:
        words = line.lower().split()
        if words in (["quit"], ["q"], ["exit"]):
            return
        if words in (["help"], ["?"]):
            print(HELP)
        elif words:
            _obey(controller, words)
        _show(controller)
        if controller.game.is_won:
            return
    print()


def watch_in_terminal(frames: Iterable[Frame], speed: float) -> None:
    """Animate the frames in place on a terminal. Other outputs, such as a pipe, get all at once."""
    live = sys.stdout.isatty()
    for board, _, caption in frames:
        shown = "".join(filter(str.isprintable, caption))
        if live:
            print(_CLEAR, end="")
        print(f"{board_text(board, wants_colour())}\n\n{shown}\n", flush=True)
        if live:
            time.sleep(1 / speed)


def _obey(controller: Controller, words: list[str]) -> None:
    commands = {
        "undo": controller.undo,
        "redo": controller.redo,
        "hint": controller.hint,
        "rescue": controller.rescue,
        "finish": controller.finish,
        "autoplay": controller.toggle_autoplay,
        "restart": controller.restart,
    }
    try:
        if len(words) == 1 and words[0] in commands:
            commands[words[0]]()
        elif len(words) == 2 and words[0] == "click":
            controller.click(Card.parse(words[1]))
        else:
            for move in parse_moves(" ".join(words)):
                if not controller.play(move):
                    controller.message = f"{move}: {controller.message}"
                    break
    except ValueError as error:
        controller.message = f"{str(error).removeprefix('line 1: ')}. Type help for more."
    controller.poll(wait=True)
    if controller.queued:
        print("Playing", *(controller.play_queued() for _ in range(len(controller.queued))))


def _show(controller: Controller) -> None:
    controller.poll(wait=True)
    game = controller.game
    print(f"\n{controller.title}, move {game.length}, {controller.time_text}")
    print(board_text(game.board, wants_colour()), end="\n\n")
    if controller.message:
        print(controller.message)
    if controller.can_finish:
        print("Every column is in order: type finish.")
    if not game.is_won:
        print("> ", end="", flush=True)
