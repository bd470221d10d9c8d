"""The post-mortem's page, in a real browser."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import fcgym
from fcgym import Board, GameBatch
from fcgym.evaluation import Evaluation, evaluate
from fcgym.game.replay import env_actions

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = '</script><script>document.title="ran"</script><img src=x onerror=alert(1)> $data'
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium")


@pytest.fixture
def visit():
    """Opens a file at a phone's width. It may load nothing else, and raise no error."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page, faults = browser.new_page(viewport={"width": 360, "height": 740}), []
        page.on("pageerror", faults.append)
        page.on("console", faults.append)
        page.on(
            "request",
            lambda r: r.is_navigation_request() or r.url[:5] == "data:" or faults.append(r),
        )
        yield lambda name: (page.goto(Path(name).resolve().as_uri()), page)[1]
        browser.close()
    assert not faults


def board_on(page):
    piles = page.eval_on_selector_all(
        ".pile",
        "piles => piles.map(p => [...p.querySelectorAll('[data-card]')].map(c => c.dataset.card))",
    )
    cells = " ".join(pile[0] if pile else "-" for pile in piles[:-12])
    home = " ".join(pile[0] for pile in piles[-12:-8] if pile)
    columns = "".join(f"\n: {' '.join(pile)}" for pile in piles[-8:])
    return Board.parse(f"Foundations: {home}\nFreecells: {cells}{columns}", len(piles) - 12)


def test_one_steps_to_the_fatal_move_and_on_to_a_win(cli, visit):
    task = ["--env", "FreeCell-2Cells-v1", "--deals", "32001-32030"]
    cli("evaluate", "--agent", "policy", *task, "--out", "results")
    games = Evaluation.load("results").games()
    game = next(g for g in games if g.get("mistake", {}).get("index", 0) > 3)
    assert cli("watch", "--games", "results", "--deal", game["deal"], "--out", "game.html")[0] == 0
    start, moves = Board.from_deal(game["deal"], 2), fcgym.parse_moves(game["moves"])
    before = moves[: game["mistake"]["index"]]

    page = visit("game.html")
    assert board_on(page) == start.autoplay()
    for _ in range(game["decisions_until_fatal"]):
        page.keyboard.press("ArrowRight")
    assert board_on(page) == fcgym.replay(start, before)
    assert page.inner_text("#where").endswith(f"{game['mistake']['move']}, the fatal move")
    assert "can still be won" in page.inner_text("#verdict")
    assert "value" in page.inner_text("#estimate")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    here = GameBatch.from_boards([start], take_back=False, mask_repeats=True)
    for action in env_actions(start, before):
        here.step([action])
    _, actions, children, _ = here.children()
    words = {"solvable": "wins", "unsolvable": "loses", "unknown": "unknown"}
    verdicts = [words[verdict] for verdict in children.solve(100_000).verdicts]
    rows = [row.split() for row in page.locator("#moves tr").all_inner_texts()[1:]]
    assert {row[0]: row[-2] for row in rows} == {
        str(here.board(0).move(a)): verdict for a, verdict in zip(actions, verdicts, strict=True)
    }
    assert sum(float(row[-1][:-1]) for row in rows) == pytest.approx(100, abs=1)

    page.click("#next")
    assert "no longer" in page.inner_text("#verdict")
    page.fill("#slider", "0")
    assert board_on(page) == start.autoplay()
    page.click("#line")
    assert board_on(page) == fcgym.replay(start, before)
    page.keyboard.press("End")
    assert board_on(page).is_won


class Rude:
    observation = "text"

    def act(self, prompts):
        return [HOSTILE] * len(prompts)


def test_names_and_replies_stay_text_and_unknown_is_shown_as_such(cli, visit):
    evaluate({HOSTILE: Rude()}, 1, out="results", explain=False)
    cli("watch", "--games", "results", "--deal", 1, "--out", "game.html", "--explain-nodes", 1)
    page = visit("game.html")
    assert page.title() == page.inner_text("h1") == f"Deal 1, {HOSTILE}"
    texts = page.locator("#turns pre").all_text_contents()
    assert (texts[0][:24], texts[1::2]) == ("You are playing FreeCell", [HOSTILE] * 3)
    assert "Unknown" in page.inner_text("#verdict")


def test_the_reports_links_lead_to_the_fatal_moves(cli, visit):
    cli("evaluate", "--agent", "heuristic", "--deals", "32001-32005", "--report")
    page = visit("report.html")
    page.locator("a").first.click()
    assert page.inner_text("#where").endswith("the fatal move")
