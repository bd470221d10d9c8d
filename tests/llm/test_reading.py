"""What is played for a reply, through the wrapper."""

import json

import gymnasium as gym
import pytest

from fcgym import Board
from fcgym.env import TextWrapper
from fcgym.env.text.reading import move_in, plan_in
from fcgym.llm import puzzles, score
from fcgym.llm.scoring import chance

DEAL = 40417  # 1a, 3a and 5a are all legal
CHOSEN = [
    r"<think>Perhaps \boxed{1a}. No.</think> Move: 3a.",
    r"Perhaps \boxed{1a}. No.</think>3a",
    r"[THINK]\boxed{1a}[/THINK] 3a",
    "<|channel|>analysis<|message|>I play 1a.<|channel|>final<|message|>3a",
    "<|channel>thought I play 1a. Hm, no.<channel|>3a",
    "<answer>3a</answer> This is better than 1a.",
    r"<answer>\boxed{3a}</answer>",
    '{"move": "3a", "reason": "48 cards are still out"}',
    '```json\n{"reason": "I play 1a? No.", "answer": "3a"}\n```',
    "I play 1a. Wait, that is bad. Final answer: 3a",
    r"\boxed{1a}. Wait, that loses. Final answer: 3a",
    "Move: 1a - fills a cell\nMove: 5a - buries the ace\nFinal Answer:\n3a",
    "1a fills a cell.\n**Final Answer:**\n\n3a",
    "The 3H is buried, and 12 cards cover the aces. **Move:** 3a",
    r"\boxed{\mathbf{\text{3a}}} rather than 1a",
    r"\boxed{3a} I was told to use \boxed{}",
    r"\boxed{3a} I was told to use \boxed{...}",
    r"\boxed{3a} I was told to use \boxed{MOVE}",
    r"\boxed{Move: 3a}",
    r"\boxed{[3a]}",
    r"\boxed{3 \rightarrow a}",
    "3 → a",
    "3->a",
    "__3a__",
    "`3a`.",
    r"\boxed{3a}" + "\n" * 2_000_000,
    "\\boxed{3a}\nPlan: then dig out the 4S.",
    "\\boxed{3a}\n**Answer:** The nine goes to a cell.",
    "\\boxed{3a}\n[Analysis] it frees the king.",
    "\\boxed{3a}\n[Analysis] or 1a [/Analysis]",
    "\\boxed{3a}\nPlan: 3a 1a 5a",
    "\\boxed{1a}\nAnswer: 3a\nPlan: then dig on.",
    "Answer: 3a\nPlan: then dig on.",
    "\\boxed{3a}\nPlan: 5a, then dig out the 4S.",
]
NO_MOVE = [
    None,
    "<think>I could try 1a, or maybe 5a, but then",
    r"<think>\boxed{1a}",
    r"[THINK]\boxed{1a}",
    r"[Thinking] maybe \boxed{1a}, but let me check whether",
    r"<seed:think>Perhaps \boxed{1a}. Let me check whether",
    r"\boxed{1a}, or rather \boxed{3",
    "Let me look at 1a first. The nine goes to the",
    "I could try 1a, or maybe 5a, but then",
    "I play 3a. That leaves 48 cards.",
    "我的走法是3a",
    "Let me consider 1a.",
    "I should not play 1a.",
    "I won't play 1a",
    "If I play 1a, the cells fill up",
    "What about 1a?",
    "1a is bad.",
    "I play 1a or 3a.",
    "I play 1a. Wait, no.",
    "The options: 1a 3a 5a",
    "16 25 3a 47",
    "There are 52 cards. Ah, that is many.",
    r"\boxed{1a 3a}",
    r"\boxed{7D to 8S}",
    r"\boxed{5D to cell a}",
    r"\boxed{3H}",
    '{"moves": ["1a", "3a"]}',
]


def after(reply):
    env = TextWrapper(gym.make("FreeCell-v0"), chat=True)
    env.reset(options={"deal": DEAL})
    info = env.step(reply)[4]
    return env.unwrapped.board, info["illegal_reason"]


@pytest.mark.parametrize("reply", CHOSEN, ids=range(len(CHOSEN)))
def test_the_chosen_move_is_played(reply):
    assert after(reply) == (Board.from_deal(DEAL).autoplay().play("3a").autoplay(), "")


@pytest.mark.parametrize("reply", NO_MOVE, ids=range(len(NO_MOVE)))
def test_a_move_that_was_only_considered_is_not(reply):
    board, reason = after(reply)
    assert board == Board.from_deal(DEAL).autoplay()
    assert "no move" in reason or "several moves" in reason


def test_layout_never_changes_a_move():
    assert str(move_in(r"\boxed{26\text{v}4}")) == "26v4"
    assert str(move_in("3a fills a cell.\n**Final Answer:**\n\n52")) == "52"
    for plan in (r"3\text{h}\ 6\text{h}", "3-h 6-h", "3h (TD) 6h (TC)", "- 3h\n- 6h"):
        assert plan_in(rf"\boxed{{{plan}}}") == ["3h", "6h"]


def test_the_prompts_example_is_no_move():
    request = next(line for line in prompt_of().splitlines() if "boxed" in line)
    assert "no move" in after(request)[1]


@pytest.mark.timeout(120)
@pytest.mark.parametrize(
    "piece",
    [
        "\\boxed{",
        "\\boxed{}",
        "{",
        "<think>",
        "</think>",
        "<answer>",
        '"move": "',
        '"move": [',
        " ",
        "-",
        "1a ",
        "1a,",
        "but ",
        "\\",
        "→ ",
        "Move: ?\n",
    ],
)
def test_a_megabyte_of_any_one_piece_is_read_in_one_pass(piece):
    """In the square of its length, each would take hours."""
    assert after(piece * (2**20 // len(piece)) + "x")[0].cards_home < 52


def prompt_of(task="FreeCell-v0", wrapper=None, **options):
    return TextWrapper(gym.make(task, **options), chat=True, **wrapper or {}).reset(seed=0)[0]


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        (
            {},
            ["h3s", "4 cells", "1 + (empty cells)", "by themselves"],
            ["highest ranks", "already"],
        ),
        ({"take_back": False}, ["stays there"], ["h3s", "come back"]),
        ({"supermoves": False}, ["one at a time"], ["26v4"]),
        ({"autoplay": False}, ["No card moves by itself"], ["by themselves"]),
        ({"free_cells": 0}, ["no cells"], ["3a is"]),
        (
            {"task": "FreeCell-Mini-v0"},
            ["10 highest ranks", "up to 3 began", "already been in"],
            [],
        ),
    ],
)
def test_the_prompt_states_the_rules_in_force(options, said, unsaid):
    prompt = prompt_of(**options)
    assert [part for part in said if part not in prompt] + [p for p in unsaid if p in prompt] == []


def test_the_prompt_says_all_that_a_reply_is_held_to():
    prompt = prompt_of(wrapper={"retries": 2})
    for fact in (
        "3 tries",
        "lower case",
        "first empty cell",
        "C-3 means",
        "aces, twos",
        "the last",
    ):
        assert fact in prompt
    assert "box is read" not in prompt
    assert "half the share" in puzzles("plan", 1, 1)[0]["prompt"][0]["content"]


def test_a_retry_says_what_was_wrong():
    env = TextWrapper(gym.make("FreeCell-v0"), chat=True, retries=2)
    env.reset(options={"deal": DEAL})
    unread, illegal = (env.step(reply)[0].splitlines()[-1] for reply in ("Hm.", "11"))
    assert unread.startswith("Your reply was not read: ")
    assert " \\boxed{MOVE}" in unread
    assert illegal.startswith("Illegal move: 11")


def test_prose_after_a_verdict_or_a_plan_changes_no_score():
    for puzzle in (*puzzles("verdict", 1, 2), *puzzles("plan", 1, 1)):
        assert score(puzzle, puzzle["answer"] + "\n**Answer:** The game can still be won.") == 1


def test_chance_does_not_win_plans_of_the_default_level(cli):
    made = puzzles("plan", count=20)
    assert sum(map(chance, made)) / 20 < 0.25
    assert json.loads(cli("puzzles", "--kind", "plan", "--count", 1)[1]) == made[0]


def test_a_user_can_give_a_prompt_and_leave_the_moves_out():
    assert "Legal moves" not in prompt_of(wrapper={"legal_moves": False})
    own = prompt_of(wrapper={"prompt": r"Voilà \boxed{x} {0} {board}|{moves}"})
    assert own.startswith(r"Voilà \boxed{x} {0} Foundations: ")
    assert "|Legal moves: " in own
    with pytest.raises(ValueError, match=r"needs \{board\}"):
        prompt_of(wrapper={"prompt": "Play!"})


def test_retries_are_no_steps_of_the_env():
    env = TextWrapper(gym.make("FreeCell-v0", illegal_action="terminate"), chat=True, retries=2)
    env.reset(options={"deal": DEAL})
    ends = [env.step(reply)[2] for reply in ("?", "?", "3a", "?", "?", "?")]
    assert ends == [False] * 5 + [True]


def test_a_stored_spec_finds_the_wrapper_where_it_was():
    from gymnasium.envs.registration import load_env_creator

    for module in ("fcgym.env.wrappers", "fcgym.llm.wrapper"):
        assert load_env_creator(f"{module}:TextWrapper") is TextWrapper
