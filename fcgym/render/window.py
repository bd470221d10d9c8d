"""A window on the screen."""

import os

import pygame

from fcgym.errors import NoDisplayError


class Window:
    def __init__(self, title: str) -> None:
        try:
            pygame.display.init()
        except pygame.error as error:
            raise NoDisplayError(f"there is no display to open a window on ({error})") from None
        # With no screen, SDL falls back to a window that nobody can see.
        unseen = pygame.display.get_driver() in ("offscreen", "dummy")
        if unseen and not os.environ.get("SDL_VIDEODRIVER"):
            pygame.display.quit()
            raise NoDisplayError("there is no display to open a window on")
        pygame.display.set_caption("".join(filter(str.isprintable, title)))
        self._clock = pygame.time.Clock()

    def events(self) -> list[pygame.event.Event]:
        pygame.display.init()  # another env may have closed the one display that all share
        return pygame.event.get()

    def show(self, picture: pygame.Surface, fps: float) -> None:
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != picture.get_size():
            screen = pygame.display.set_mode(picture.get_size())
        screen.blit(picture, (0, 0))
        pygame.display.flip()
        self._clock.tick(fps)

    def close(self) -> None:
        pygame.display.quit()
