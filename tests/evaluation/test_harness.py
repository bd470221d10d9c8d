import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import fcgym
from fcgym import Board
from fcgym.evaluation import AgentError, Evaluation, Plan, evaluate
from fcgym.evaluation.games import solver_facts
from fcgym.game.replay import decisions
from fcgym_agents import load_agent
from tests.samples import reference_data

DEALS = "32001-32040"


class Chooser:
    def __init__(self, choose, **traits):
        self.act = lambda observations, masks: choose(masks)
        vars(self).update(traits)


class Planner:
    def __init__(self, plan_one):
        self.plan = lambda boards, take_back, max_nodes: [plan_one(board) for board in boards]


def first_legal(masks):
    return masks.argmax(axis=1)


def only(result):
    (agent,) = result.summary["agents"].values()
    return agent


def test_the_summary_is_what_the_games_replay_to():
    agents = {name: load_agent(name) for name in ("heuristic", "solver")}
    result = evaluate(agents, "11970-11999", out="results")
    games = list(result.games())
    assert [(g["deal"], g["agent"]) for g in games] == [
        (deal, name) for deal in range(11970, 12000) for name in agents
    ]
    for game in games:
        board = Board.from_deal(game["deal"])
        assert fcgym.replay(board, fcgym.parse_moves(game["moves"])).is_won == game["won"]
        solution = fcgym.solve(board)
        assert (game["solver_verdict"], game["solver_length"]) == (
            solution.verdict,
            solution.length,
        )
    wins = [game for game in games if game["won"] and game["agent"] == "heuristic"]
    heuristic, solver = result.summary["agents"].values()
    assert 5 < len(wins) < 28
    assert heuristic["win_rate"] == len(wins) / 30
    assert heuristic["on_solvable"]["win_rate"] == len(wins) / 29
    assert (
        sum(heuristic["losses"].values()) == sum(heuristic["mistakes"].values()) == 30 - len(wins)
    )
    assert heuristic["both_won"]["solver_mean_length"] == np.mean(
        [g["solver_length"] for g in wins]
    )
    assert [(a["record"]["mask_repeats"], a["searches"]) for a in (heuristic, solver)] == [
        (True, False),
        (False, True),
    ]
    assert result.summary["pairs"][0]["only_second_won"] == solver["wins"] - len(wins)
    assert Evaluation.load("results").summary == result.summary


@pytest.mark.parametrize(
    ("agent", "loss"),
    [
        (Chooser(first_legal), "time-out"),
        (Chooser(first_legal), "dead end"),
        (Chooser(first_legal, mask_repeats=True), "only repeats left"),
        (Chooser(lambda masks: masks.argmin(axis=1)), "illegal action"),
        (Planner(lambda board: Plan([], 1)), "gave up"),
    ],
)
def test_each_way_to_lose_is_told_apart(agent, loss):
    assert only(evaluate({"a": agent}, DEALS, explain=False))["losses"][loss] > 0


def test_a_planner_is_not_taken_at_its_word():
    cheat = Planner(lambda board: Plan(fcgym.solve(Board.from_deal(1)).moves, 1))
    result = only(evaluate({"cheat": cheat}, "1-3"))
    assert (result["wins"], result["losses"]["illegal action"]) == (1, 2)


def test_the_rules_bind_agents_and_solver_alike():
    taker = Planner(lambda board: Plan(fcgym.solve(board).moves, 1))
    for take_back in (True, False):
        summary = evaluate({"a": taker}, 4266168, take_back=take_back).summary
        assert summary["agents"]["a"]["wins"] == summary["solver"]["wins"] == take_back


@pytest.mark.parametrize("take_back", [True, False])
def test_an_agent_can_forgo_take_backs(take_back):
    agent = Chooser(first_legal, take_back=take_back, mask_repeats=True)
    games = evaluate({"a": agent}, DEALS, explain=False, out="results").games()
    assert any(" h" in game["moves"] for game in games) == take_back


def test_the_fatal_move_turns_a_winnable_position_into_a_lost_one():
    kinds = set()
    for game in evaluate({"a": load_agent("heuristic")}, "32001-32300", out="results").games():
        if game["won"] or game["mistake"]["kind"] in ("unknown", "still winnable"):
            continue
        mistake, start = game["mistake"], Board.from_deal(game["deal"])
        moves = fcgym.parse_moves(game["moves"])
        kinds.add(kind := mistake["kind"])
        before, move = fcgym.replay(start, moves[: mistake["index"]]), moves[mistake["index"]]
        after = before.play(mistake["move"])
        assert after == before.play(move)
        assert (fcgym.solve(after).verdict == "solvable") == (kind == "shut in by repeats")
        better = before.play(mistake["better"])
        assert fcgym.solve(better).verdict == "solvable"
        been_in = {board.key() for _, board, _ in decisions(start, moves[: mistake["index"]])}
        assert better.autoplay().key() not in been_in

        kind_of_move = before.action(move) % 5
        assert {
            "filled the last cell": None in before.cells and None not in after.cells,
            "spent a cell": kind_of_move == 1 and None in after.cells,
            "wasted an empty column": move.target < 8 and not before.columns[move.target],
            "sent a card home too early": after.cards_home > before.cards_home,
            "shut in by repeats": True,
        }.get(kind, kind_of_move >= 3)
    assert len(kinds) >= 7


def test_a_game_is_not_winnable_by_a_take_back_that_the_agent_forgoes():
    for take_back in (True, False):
        agents = {"a": Chooser(first_legal, take_back=take_back)}
        result = evaluate(agents, [90, 125], free_cells=1, explain_nodes=8_000_000)
        assert only(result)["mistakes"]["unsolvable deal"] == 2 * (not take_back)


def test_an_agent_that_searches_within_act_gets_no_count_of_expansions():
    result = evaluate({"a": Chooser(first_legal, searches=True)}, "1-3", explain=False)
    assert (only(result)["searches"], only(result)["mean_nodes"]) == (True, None)
    assert "expansions" not in str(result)


def test_a_plans_moves_may_be_an_iterator():
    agent = Planner(lambda board: Plan(iter(fcgym.solve(board).moves), 1))
    assert only(evaluate({"a": agent}, "1-3"))["wins"] == 3


def test_an_illegal_move_is_named():
    agents = {"a": Planner(lambda _: Plan(fcgym.parse_moves("1a 34"), 1))}
    agents["b"] = Chooser(lambda masks: np.full(len(masks), 255))
    assert [game["illegal_move"] for game in evaluate(agents, 1, out="results").games()] == [
        "move 2 (34): 2H cannot go on 6H: wrong rank",
        "action 255: KS is covered",
    ]


class Rememberer:
    """Follows a plan for each game, which it can only do if it knows which row is which."""

    def start(self, deals):
        self.plans = [iter(fcgym.solve(Board.from_deal(deal)).actions) for deal in deals]

    def act(self, observations, masks, games):
        return [next(self.plans[game]) for game in games]


def test_an_agent_with_memory_wins_30_of_30():
    assert only(evaluate({"a": Rememberer()}, "32001-32030"))["wins"] == 30


class Talker:
    """Reads the board from the text alone, slips up once a game, and prefers the last cell."""

    observation = "text"

    def act(self, texts):
        return [*map(self.reply, texts)]

    def reply(self, text):
        def lines(label):
            return [row.replace("empty", "") for row in re.findall(rf"(?m)^{label}: (.*)", text)]

        cells = " ".join(card or "-" for card in lines("Cell ."))
        columns = "".join(f"\n: {column}" for column in lines("Column ."))
        board = Board.parse(f"Foundations: {lines('Foundations')[0]}\nFreecells: {cells}{columns}")
        if cells == "- - - -" and "Illegal move" not in text:
            return r"Maybe \boxed{a1}"
        move = str(fcgym.hint(board))
        move = move[0] + "d" if move[1] in "abc" and board.cells[3] is None else move
        return rf"1a looks good, but the 3H is in the way. So \boxed{{{move}}}."


def test_a_text_agent_wins_30_of_30_with_retries_and_leaves_a_transcript():
    result = evaluate({"a": Talker()}, "32001-32030", env="FreeCell-Mini-v0", out="results")
    assert only(result)["wins"] == 30
    for game in result.games():
        assert fcgym.replay(Board.from_deal(game["deal"], ranks=10), game["moves"]).is_won
        slip, retry, *_ = game["transcript"]
        assert (slip["refusal"], retry["refusal"]) == ("a1: cell a is empty", None)
        assert retry["prompt"].endswith("Illegal move: a1: cell a is empty")
    strict = evaluate({"a": Talker()}, "32001-32003", retries=0, explain=False)
    assert only(strict)["losses"]["illegal action"] == 3


def test_a_task_sets_the_rules_and_overrules_an_agents_mask():
    def masks_repeats(env, asked):
        agent = Chooser(first_legal, mask_repeats=asked)
        return (
            only(evaluate({"a": agent}, "1-20", env=env, explain=False))["losses"][
                "only repeats left"
            ]
            > 0
        )

    assert masks_repeats("FreeCell-Mini-v0", asked=False)
    assert not masks_repeats("FreeCell-Raw-v0", asked=True)
    with pytest.raises(ValueError, match="FreeCell-Mini-v0 has ranks=10"):
        evaluate({"a": Chooser(first_legal)}, 1, env="FreeCell-Mini-v0", ranks=5)


def test_a_mistake_that_the_solver_cannot_place_is_unknown():
    mistakes = only(evaluate({"a": Chooser(first_legal)}, "32001-32010", explain_nodes=1))[
        "mistakes"
    ]
    assert mistakes["unknown"] == 10


def test_difficulty_is_the_fewest_cells_needed_and_play_with_fewer():
    fewest = np.loadtxt(reference_data("min-free-cells-1-32000.txt"), int)[:20, 1]
    agents = {"a": load_agent("solver")}
    result = evaluate(agents, "1-20", take_back=False, difficulty=True, out="results")
    assert [game["fewest_cells"] for game in result.games()] == [str(n) for n in fewest]
    with_two = only(evaluate(agents, "1-20", take_back=False, free_cells=2))
    assert only(result)["with_cells"]["2"]["wins"] == with_two["wins"] < 20
    assert only(result)["by_fewest_cells"]["3"]["games"] == (fewest == 3).sum()


def test_short_lengths_are_cached_by_deal_rules_and_solver_version(monkeypatch):
    def mean_length(**rules):
        result = evaluate({"a": load_agent("solver")}, [32001], short=True, **rules)
        return result.summary["solver"]["mean_length"]

    expected = fcgym.solve(Board.from_deal(32001), short=True).length
    assert mean_length() == expected
    monkeypatch.setattr("fcgym.solver.batch.Beam.improve", lambda *_, **__: 1 / 0)
    assert mean_length() == expected
    with pytest.raises(ZeroDivisionError):
        mean_length(take_back=False)
    monkeypatch.setattr(solver_facts, "SOLVER_VERSION", -1)
    with pytest.raises(ZeroDivisionError):
        mean_length()


def test_several_seeds_get_a_mean():
    agents = {name: load_agent(name) for name in ("heuristic", "solver")}
    summary = evaluate(agents, DEALS, explain=False, seeds={"both": list(agents)}).summary
    low, high = (agent["win_rate"] for agent in summary["agents"].values())
    method = summary["methods"]["both"]
    assert method["win_rate"] == pytest.approx((low + high) / 2)
    assert method["interval"][0] < method["win_rate"] < method["interval"][1]


@pytest.mark.parametrize(
    ("misbehave", "problem"),
    [
        (lambda board: 1 / 0, "ZeroDivisionError"),
        (lambda board: sys.exit(0), "SystemExit"),
        (lambda board: "3a", "must return a Plan"),
        (lambda board: Plan([], 10_001), "10001 nodes"),
    ],
)
def test_a_failing_agent_is_reported_with_the_deal_and_the_games_so_far_are_kept(
    misbehave, problem
):
    unlucky = Board.from_deal(7)
    agent = Planner(lambda board: misbehave(board) if board == unlucky else Plan([], 1))
    with pytest.raises(AgentError, match=f"'mine' failed on deal 7: .*{problem}"):
        evaluate({"mine": agent}, "1-9", out="results")
    lines = Path("results/games.jsonl").read_text().splitlines()
    assert [json.loads(line)["deal"] for line in lines] == [1, 2, 3, 4, 5, 6]
    mended = Planner(lambda board: Plan([], 1))
    result = evaluate({"mine": mended}, "1-9", out="results", resume=True)
    assert [game["deal"] for game in result.games()] == list(range(1, 10))


@pytest.mark.parametrize(
    "choose", [lambda m: None, lambda m: m, lambda m: np.full(len(m), 260), lambda m: m.mean(1)]
)
def test_nonsense_actions_are_reported(choose):
    with pytest.raises(AgentError, match="failed on deal 5"):
        evaluate({"mine": Chooser(choose)}, "5-9")


def test_workers_change_no_game():
    agents = {"random": load_agent("random"), "mine": Chooser(first_legal)}
    one, two = (evaluate(agents, "1-1100", explain=False, out=f"by{n}", workers=n) for n in (1, 2))
    assert list(one.games()) == list(two.games())
