import io
import itertools
import tomllib
from pathlib import Path

import gymnasium as gym
import numpy as np
import pygame
import pytest
from PIL import Image, ImageSequence

from fcgym import Board, Game, Move, replay, solve
from fcgym.render import draw_board, layout, sprites
from fcgym.render.animation import as_gif, scenes_of
from fcgym.render.frames import frames_of
from fcgym.render.notebook import as_strip
from fcgym.render.picture import Scene, draw, pixels
from fcgym.render.window import Window
from tests.samples import ROOT, longest_column_board, winning_actions


def tinted(picture):
    return (picture == sprites.MARKED_PAPER).all(axis=2).any()


def test_the_last_move_is_marked():
    env = gym.make("FreeCell-v0", render_mode="rgb_array")
    _, info = env.reset(options={"deal": 1})
    assert (env.render().shape, env.render().dtype) == ((608, 704, 3), np.uint8)
    assert not tinted(env.render())
    env.step(info["action_mask"].argmax())
    assert tinted(env.render())


def test_cells_are_top_left_and_foundations_top_right():
    (cell_x, cell_y), (home_x, home_y) = layout.pile_corner(11), layout.pile_corner(12)
    assert cell_x < layout.WIDTH / 2 < home_x
    assert cell_y == home_y < layout.pile_corner(0)[1]


def test_each_card_of_a_19_card_column_shows_its_whole_rank_and_suit():
    board = longest_column_board()
    picture = pixels(Scene(board))
    spots = [spot for spot in layout.spots(board) if spot.pile == 0]
    assert len(spots) == 19
    assert spots[-1].corner[1] + layout.CARD_HEIGHT <= layout.HEIGHT
    for card, _, (x, y) in spots:
        index = pygame.surfarray.array3d(sprites.face(card)).swapaxes(0, 1)[3:20, 4:68]
        np.testing.assert_equal(picture[y + 3 : y + 20, x + 4 : x + 68], index)


def test_all_52_corners_differ():
    corners = (
        sprites.face(c).subsurface(0, 0, 72, 20)
        for c in itertools.chain(*Board.from_deal(1).columns)
    )
    assert len({pygame.image.tobytes(corner, "RGB") for corner in corners}) == 52


def test_human_mode_shows_each_step_in_a_window():
    env = gym.make("FreeCell-v0", render_mode="human")
    env.step(env.reset(options={"deal": 1})[1]["action_mask"].argmax())
    assert tinted(pygame.surfarray.array3d(pygame.display.get_surface()))
    env.close()


def test_record_video_works():
    env = gym.wrappers.RecordVideo(gym.make("FreeCell-v0", render_mode="rgb_array"), "videos")
    env.reset(options={"deal": 1})
    for action in winning_actions(Board.from_deal(1))[:3]:
        env.step(action)
    env.close()
    (video,) = Path("videos").glob("*.mp4")
    assert video.stat().st_size > 5000


def test_ansi_is_aligned_and_coloured_only_on_a_terminal(monkeypatch):
    env = gym.make("FreeCell-v0", render_mode="ansi")
    env.reset(options={"deal": 1})
    rows = env.render().splitlines()[4:]
    for i, column in enumerate(Board.from_deal(1).columns):
        assert [row[4 * i : 4 * i + 2] for row in rows[: len(column)]] == [*map(str, column)]
    assert "\x1b" not in env.render()
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert "\x1b[31mJD" in env.render()


def test_only_what_plain_pygame_has_is_asked_of_a_surface(monkeypatch):
    class Plain(pygame.Surface):
        width = height = size = property(lambda _: pytest.fail("that is pygame-ce's alone"))

    monkeypatch.setattr(pygame, "Surface", Plain)
    monkeypatch.setattr(sprites, "text", lambda *_: Plain((20, 10), pygame.SRCALPHA))
    monkeypatch.setattr(sprites, "face", lambda *_: Plain((20, 10)))
    scene = Scene(Board.from_deal(1), caption="a", labels=True)
    assert pixels(scene).shape == (layout.HEIGHT + 32, layout.WIDTH, 3)
    window = Window("a")
    for _ in range(2):
        window.show(draw(scene), 1000)
    window.close()


def test_a_picture_can_show_labels_and_chances_and_a_board_draws_itself():
    board = Board.from_deal(1)
    extras = [{"labels": False}, {}, {"chances": {Move(0, 8): 0.7}}, {"mistake": "1a"}]
    assert len({draw_board(board, **extra).tobytes() for extra in extras}) == 4
    assert sum(map(Game(board)._repr_html_().count, "♣♦♥♠")) == 52


def test_the_viz_extra_brings_what_record_video_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert any(each.startswith("moviepy") for each in project["optional-dependencies"]["viz"])


def test_a_finished_game_is_a_strip_of_boards_whose_captions_stay_text():
    start = Board.from_deal(1)
    solution = solve(start)
    page = as_strip(frames_of(start, solution.moves, "<b>deal 1", "won"))
    assert page.startswith(f"<p><b>&lt;b&gt;deal 1: won in {solution.length} moves</b></p>")
    assert f"move 1 is {solution.moves[0]}" in page
    assert start._repr_html_() in page
    assert replay(start, solution.moves)._repr_html_() in page


def test_the_marked_move_is_the_last_legal_one_whenever_it_is_rendered():
    eager, late = (gym.make("FreeCell-v0", render_mode="rgb_array") for _ in "ab")
    for env in eager, late:
        env.reset(options={"deal": 1})
    for action in winning_actions(Board.from_deal(1))[:3]:
        eager.step(action)
        picture = eager.render()
        late.step(action)
    late.step(259)  # illegal
    np.testing.assert_equal(late.render(), picture)
    late.reset()
    assert not tinted(late.render())


def test_each_frame_of_a_gif_shows_its_whole_scene():
    start = Board.from_deal(1)
    scenes = scenes_of(frames_of(start, solve(start).moves[:6], "deal 1", "stopped"))
    scenes.insert(4, scenes[3])  # so that one frame has no change
    palette = Image.fromarray(pixels(scenes[2])).quantize(32, Image.Quantize.FASTOCTREE)
    frames = ImageSequence.Iterator(Image.open(io.BytesIO(as_gif(scenes, 2))))
    for frame, scene in zip(frames, scenes, strict=True):
        whole = Image.fromarray(pixels(scene)).quantize(palette=palette, dither=Image.Dither.NONE)
        assert frame.convert("RGB").tobytes() == whole.convert("RGB").tobytes()
        assert frame.info["duration"] == (2500 if scene is scenes[-1] else 500)


def test_a_game_from_play_games_shows_itself_in_a_notebook():
    from fcgym.evaluation import play_games
    from fcgym_agents import load_agent

    (game,) = play_games(load_agent("random"), 1, free_cells=1, ranks=12)
    page = game._repr_html_()
    assert f"Deal 1: lost ({game.loss}) in {game.length} moves" in page
    assert Board.from_deal(1, 1, ranks=12)._repr_html_() in page
