import pygame

from fcgym import Board, Card, Game
from fcgym.play.controller import Controller
from fcgym.play.mouse import MousePlayer
from fcgym.play.player import Player
from fcgym.render import layout
from tests.samples import board_with

BOARD = board_with("9S 8H 7S", "TH", "", "7C", home=(4, 6, 5, 5))


class Hand:
    def __init__(self, board):
        self.control = Controller(Game(board, autoplay=False), "title")
        self.player, self.game = MousePlayer(self.control), self.control.game

    def drag(self, start, end):
        kinds = pygame.MOUSEBUTTONDOWN, pygame.MOUSEMOTION, pygame.MOUSEBUTTONUP
        for kind, point in zip(kinds, (start, end, end), strict=True):
            self.player.handle(pygame.event.Event(kind, pos=point, button=1))
            self.player.draw()

    def move(self, name, pile=None):
        spot = next(s for s in layout.spots(self.game.board) if s.card == Card.parse(name))
        corners = spot.corner, spot.corner if pile is None else layout.pile_corner(pile)
        self.drag(*((x + 30, y + 8) for x, y in corners))

    def press(self, label):
        (button,) = (b for b in self.player.buttons() if b.label.startswith(label))
        self.drag(button.box.center, button.box.center)


def test_runs_single_cards_and_take_backs_are_dragged_or_clicked():
    hand = Hand(BOARD)
    hand.move("8H", 2)
    hand.move("9S")
    hand.move("6D", 3)
    hand.move("7S", 10)
    hand.move("8H", 3)
    assert [str(move) for move in hand.game.moves] == ["13v2", "12", "h4d", "3c"]
    assert "wrong rank" in hand.control.message


def test_the_buttons_undo_redo_and_hint():
    hand = Hand(Board.from_deal(1))
    hand.move("6S")
    hand.press("Undo")
    assert hand.game.length == 0
    hand.press("Redo")
    assert hand.game.length == 1
    plain = pygame.surfarray.array3d(hand.player.draw())[:, : layout.HEIGHT]
    hand.press("Hint")
    hand.control.poll(wait=True)
    assert (pygame.surfarray.array3d(hand.player.draw())[:, : layout.HEIGHT] != plain).any()
    hand.press("Autoplay")
    assert hand.game.autoplay


def test_watching_can_be_paused_and_stepped():
    player, shown = Player(4, speed=1, now=0), []
    for now, key in enumerate(
        [0, pygame.K_SPACE, pygame.K_LEFT, pygame.K_RIGHT, pygame.K_SPACE, 0, 0], 1
    ):
        player.press(key)
        player.tick(now)
        shown.append(player.index)
    assert shown == [1, 1, 0, 1, 2, 3, 3]
