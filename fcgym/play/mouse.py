"""Playing with the mouse."""

import contextlib
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import pygame

from fcgym.game.card import Card
from fcgym.play.controller import Controller
from fcgym.render import layout, picture, sprites
from fcgym.render.layout import Point
from fcgym.render.window import Window

_FPS = 60
_SECONDS_PER_QUEUED_MOVE = 0.3
_CLICK_RADIUS = 5
_BAR_TOP = layout.HEIGHT + picture.CAPTION_HEIGHT
_BAR_HEIGHT = 44
_BUTTON, _DISABLED = (44, 104, 76), (104, 134, 118)


class Button(NamedTuple):
    label: str
    key: int
    press: Callable[[], None]
    enabled: bool
    box: pygame.Rect


class _Grip(NamedTuple):
    cards: tuple[Card, ...]
    corner: Point
    pressed_at: Point


class MousePlayer:
    """Turns events into calls on the controller, and the controller into a picture."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._grip: _Grip | None = None
        self._pointer: Point = (0, 0)

    def buttons(self) -> list[Button]:
        control = self._controller
        playing, autoplay = not control.game.is_won, "on" if control.game.autoplay else "off"
        kinds = [
            ("Undo", pygame.K_u, control.undo, control.game.length > 0),
            ("Redo", pygame.K_r, control.redo, True),
            ("Hint", pygame.K_h, control.hint, playing),
            ("Rescue", pygame.K_s, control.rescue, playing),
            ("Finish", pygame.K_f, control.finish, control.can_finish),
            (f"Autoplay {autoplay}", pygame.K_a, control.toggle_autoplay, True),
            ("Restart", pygame.K_F2, control.restart, True),
        ]
        buttons, left = [], 14
        for label, key, press, enabled in kinds:
            box = pygame.Rect(left, _BAR_TOP + 2, 112 if key == pygame.K_a else 68, 32)
            buttons.append(Button(label, key, press, enabled, box))
            left = box.right + 6
        return buttons

    def handle(self, event: pygame.event.Event) -> None:
        self._pointer = getattr(event, "pos", self._pointer)
        is_left = getattr(event, "button", None) == pygame.BUTTON_LEFT
        if event.type == pygame.KEYDOWN:
            self._press(lambda button: button.key == event.key)
        elif event.type == pygame.MOUSEBUTTONDOWN and is_left:
            self._press(lambda button: button.box.collidepoint(event.pos))
            board = self._controller.game.board
            spot = layout.spot_at(board, event.pos)
            if spot and not self._controller.queued:
                self._grip = _Grip(picture.with_riders(board, spot.card), spot.corner, event.pos)
        elif event.type == pygame.MOUSEBUTTONUP and is_left and self._grip:
            self._release(self._grip)
            self._grip = None

    def draw(self) -> pygame.Surface:
        control, grip = self._controller, self._grip
        board, hinted = control.game.board, control.hinted
        scene = picture.Scene(
            board,
            last_move=picture.marks_of(*control.last_move) if control.last_move else None,
            arrows=((picture.marks_of(board, hinted), picture.HINT),) if hinted else (),
            held=(grip.cards, self._held_corner(grip)) if grip and self._drags(grip) else None,
            caption=control.message or control.title,
        )
        surface = pygame.Surface((layout.WIDTH, _BAR_TOP + _BAR_HEIGHT))
        surface.fill(picture.PANEL)
        surface.blit(picture.draw(scene), (0, 0))
        for button in self.buttons():
            pygame.draw.rect(surface, _BUTTON, button.box, border_radius=5)
            label = sprites.text(button.label, 22, picture.WHITE if button.enabled else _DISABLED)
            surface.blit(label, label.get_rect(center=button.box.center))
        status = sprites.text(
            f"Move {control.game.length}   {control.time_text}", 22, picture.WHITE
        )
        surface.blit(status, status.get_rect(midright=(layout.WIDTH - 14, _BAR_TOP + 18)))
        return surface

    def _press(self, is_meant: Callable[[Button], bool]) -> None:
        for button in filter(is_meant, self.buttons()):
            self._grip = None
            button.press()

    def _drags(self, grip: _Grip) -> bool:
        return math.dist(self._pointer, grip.pressed_at) > _CLICK_RADIUS

    def _held_corner(self, grip: _Grip) -> Point:
        (x, y), (from_x, from_y) = self._pointer, grip.pressed_at
        return grip.corner[0] + x - from_x, grip.corner[1] + y - from_y

    def _release(self, grip: _Grip) -> None:
        card = grip.cards[0]
        if not self._drags(grip):
            self._controller.click(card)
            return
        target = layout.pile_at(
            (self._held_corner(grip)[0] + layout.CARD_WIDTH // 2, self._pointer[1])
        )
        if target != self._controller.game.board.pile_of(card):
            self._controller.drop(card, target)


def play_in_window(controller: Controller) -> None:
    player, next_move_at = MousePlayer(controller), 0.0
    with contextlib.closing(Window(f"FreeCell: {controller.title}")) as window:
        while True:
            window.show(player.draw(), _FPS)
            for event in window.events():
                if event.type == pygame.QUIT or getattr(event, "key", None) == pygame.K_ESCAPE:
                    return
                player.handle(event)
            controller.poll()
            if controller.queued and time.monotonic() >= next_move_at:
                controller.play_queued()
                next_move_at = time.monotonic() + _SECONDS_PER_QUEUED_MOVE
