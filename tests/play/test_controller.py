import threading

import pytest

import fcgym
from fcgym import Board, Card, Game
from fcgym.play.controller import Controller
from tests.samples import board_with

CHOICES = board_with("QD 7H", "8C", "8S", "", home=(5, 5, 6, 5))
IN_ORDER = board_with("KS QS JS", "KH QH", "KD", "KC", "", "", "", "", home=(12, 12, 11, 10))


def controller_of(board, autoplay=True, **options):
    return Controller(Game(board, autoplay), "title", **options)


def test_clicks_go_from_the_best_place_to_the_next_and_count_as_one_move():
    control, card, places = controller_of(CHOICES, autoplay=False), Card.parse("7H"), []
    for _ in range(6):
        control.click(card)
        places.append(control.game.board.pile_of(card))
    assert places == [12, 1, 2, 8, 3, 12]
    assert control.game.length == 1


def test_a_refused_move_says_why_and_changes_nothing():
    control = controller_of(Board.from_deal(1))
    assert not control.drop(Card.parse("6S"), 1)
    assert control.message == "6S cannot go on 9C: wrong rank."
    assert not control.click(Card.parse("JD"))
    assert control.game.board == Board.from_deal(1)


def test_a_hint_marks_a_move_and_a_rescue_plays_five():
    control = controller_of(Board.from_deal(1))
    control.hint()
    control.poll(wait=True)
    assert (control.hinted, control.game.length) == (fcgym.hint(control.game.board), 0)
    control.rescue()
    control.poll(wait=True)
    while control.queued:
        control.play_queued()
    assert (control.hinted, control.game.length) == (None, 5)


@pytest.mark.parametrize("ask", [Controller.hint, Controller.rescue])
def test_a_lost_game_has_no_way_out(ask):
    control = controller_of(Board.from_deal(11982))
    ask(control)
    control.poll(wait=True)
    assert "no way out" in control.message


def test_play_goes_on_while_the_solver_thinks_and_a_stale_answer_is_dropped(monkeypatch):
    go_on = threading.Event()
    monkeypatch.setattr(
        "fcgym.play.controller.way_out", lambda board, _: go_on.wait() and fcgym.rescue(board)
    )
    control = controller_of(Board.from_deal(1))
    control.hint()
    control.poll()
    assert control.thinking
    assert control.click(Card.parse("6S"))
    go_on.set()
    control.poll(wait=True)
    assert (control.hinted, control.thinking) == (None, False)


def test_finish_is_offered_once_in_order_and_a_win_shows_time_and_lengths():
    assert not controller_of(CHOICES).can_finish
    times = iter([0, 75])
    control = controller_of(IN_ORDER, autoplay=False, clock=lambda: next(times))
    control.finish()
    while control.queued:
        control.play_queued()
    control.poll(wait=True)
    assert control.message == "You won in 1:15 with 0 moves. The solver's best found is 0."


def test_switching_autoplay_on_sends_the_safe_cards_home():
    control = controller_of(IN_ORDER, autoplay=False)
    control.toggle_autoplay()
    assert control.game.is_won
