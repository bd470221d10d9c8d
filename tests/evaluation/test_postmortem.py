"""The post-mortem's page, in a real browser."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import fcgym
from fcgym import Board, GameBatch
from fcgym.evaluation import Evaluation, compare, evaluate
from fcgym.game.replay import env_actions
from fcgym_agents import load_agent
from tests.samples import FIXTURES

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = '</script><script>document.title="ran"</script><img src=x onerror=alert(1)> $data'
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium")


@pytest.fixture
def visit():
    """Opens a file at a phone's width. It may load nothing else, and raise no error."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page, faults = browser.new_page(viewport={"width": 390, "height": 740}), []
        page.on("pageerror", faults.append)
        page.on("console", faults.append)
        page.on(
            "request",
            lambda r: r.is_navigation_request() or r.url[:5] == "data:" or faults.append(r),
        )
        yield lambda name, place="": (page.goto(Path(name).resolve().as_uri() + place), page)[1]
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
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    here = GameBatch.from_boards([start], take_back=False, mask_repeats=True)
    for action in env_actions(start, before):
        here.step([action])
    _, actions, children, _ = here.children()
    words = {"solvable": "wins", "unsolvable": "loses", "unknown": "unknown"}
    verdicts = [words[verdict] for verdict in children.solve(100_000).verdicts]
    rows = [row.split() for row in page.locator("#moves tr:has(td)").all_inner_texts()]
    assert {row[0]: row[-1] for row in rows} == {
        str(here.board(0).move(a)): verdict for a, verdict in zip(actions, verdicts, strict=True)
    }
    assert sum(float(row[1][:-1]) for row in rows) == pytest.approx(100, abs=1)

    page.click("#next")
    assert "no longer" in page.inner_text("#verdict")
    page.fill("#slider", "0")
    assert board_on(page) == start.autoplay()
    page.click("#to-line")
    assert board_on(page) == fcgym.replay(start, before)
    assert f"The move {page.inner_text('#where').split()[-1]} wins" in page.inner_text("#mistake")

    page.click("#next")
    on_the_line, button = board_on(page), page.locator("#next").bounding_box()
    page.reload()
    assert board_on(page) == on_the_line
    page.keyboard.press("End")
    assert board_on(page).is_won
    assert page.locator("#next").bounding_box() == button
    page.click("#to-line")
    assert board_on(page) == start.autoplay()


class Rude:
    observation = "text"

    def act(self, prompts):
        return [HOSTILE] * len(prompts)


def test_names_and_replies_stay_text_and_unknown_is_shown_as_such(cli, visit):
    evaluate({HOSTILE: Rude()}, 1, out="results", explain=False)
    cli("watch", "--games", "results", "--deal", 1, "--out", "game.html", "--explain-nodes", 1)
    page = visit("game.html")
    assert page.title() == page.inner_text("h1") == f"Deal 1, {HOSTILE}"
    assert page.locator("#turns pre.reply").all_text_contents() == [HOSTILE] * 3
    page.get_by_text("Prompt", exact=True).click()
    prompt = page.locator("#turns pre.prompt").first
    assert prompt.inner_text().startswith("Foundations: ")
    assert prompt.bounding_box()["height"] > 200
    assert not page.locator("#turns pre.rules").is_visible()
    assert page.locator("#timeline .refused").count() == 1
    assert "has 3 tries for a move, and its last reply named no move" in page.inner_text("#verdict")
    assert page.get_attribute("#verdict", "class") == "unsolvable"

    game = ["--agent", "heuristic", "--free-cells", 2, "--deal", 32001, "--explain-nodes", 1]
    cli("watch", *game, "--out", "unknown.html")
    assert "Unknown" in visit("unknown.html").inner_text("#verdict")


def is_on_screen(page, locator):
    box, screen = locator.bounding_box(), page.viewport_size
    return min(box["x"], box["y"]) >= 0 and box["x"] + box["width"] <= screen["width"]


def test_on_a_phone_a_chosen_loss_opens_at_its_fatal_move_and_leads_back(cli, visit):
    name = "a-long-name-for-an-agent/with-its-learning-rate=0.0003-and-seed"
    flags = ["--env", "FreeCell-2Cells-v1", "--deals", "32001-32030", "--out", "r", "--report"]
    cli("evaluate", "--agent", f"{name}=policy", *flags)
    lost = [game for game in Evaluation.load("r").games() if not game["won"]]
    game = next(game for game in reversed(lost) if game["mistake"].get("move"))

    page = visit("r/report.html")
    assert "skipped as unwinnable" in page.inner_text("body")
    cells = page.locator("table").first.locator("tr").nth(1).locator("th, td")
    assert cells.first.inner_text() == name
    assert all(is_on_screen(page, cells.nth(column)) for column in range(3))
    assert page.locator(".deals a").count() == len(lost)
    page.locator("summary", has_text=game["loss"]).click()
    page.locator(".deals a", has_text=str(game["deal"])).click()

    assert page.inner_text("#where").endswith(f"{game['mistake']['move']}, the fatal move")
    assert is_on_screen(page, page.locator("#board"))
    assert "value" in page.inner_text("#estimate")
    assert "%" in page.inner_text("#moves")
    assert f"--deal {game['deal']}" in page.inner_text("#more")
    page.click("#next")
    link, board = page.url, board_on(page)
    page.click("#report")
    assert "r/report.html#" in page.url
    page.goto(link)
    assert board_on(page) == board


def is_in_view(page, selector):
    box = page.locator(selector).bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= page.viewport_size["height"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Its page, and the games that have a fatal move."""
    path = tmp_path_factory.mktemp("report") / "report.html"
    agents = {"policy": load_agent("policy")}
    result = evaluate(agents, "32001-32060", env="FreeCell-2Cells-v1", out=path.parent)
    result.write_report(path)
    return path, [game for game in result.games() if not game["won"]]


@pytest.mark.parametrize("size", [(1280, 720), (390, 664)])
def test_a_lost_game_leads_from_the_report_to_its_win_and_back(visit, report, size):
    path, lost = report
    page = visit(path)
    page.set_viewport_size({"width": size[0], "height": size[1]})
    assert is_in_view(page, "a[href='#lost']")
    for game in (game for game in lost if game["mistake"].get("move")):
        link = f"#game-1-{game['deal']}"
        visit(path, link).click(link)
        assert all(is_in_view(page, part) for part in ("#board", "#steps", "#moves"))
        assert "wins" in page.inner_text("#moves")
        assert "picks" in page.inner_text("#moves")
        cells = page.locator("#moves td, #moves th")
        assert cells.evaluate_all("cells => cells.every(c => c.scrollWidth <= c.clientWidth)")
        assert "not tried" not in page.inner_text("#moves")

        page.click("#to-line")
        before = fcgym.parse_moves(game["moves"])[: game["mistake"]["index"]]
        assert board_on(page) == fcgym.replay(Board.from_deal(game["deal"], 2), before)
        shown = page.inner_text("#line-moves").rpartition(": ")[2]
        assert shown.replace("(", "").replace(")", "").split() == game["mistake"]["line"].split()
        assert page.locator("#line-moves .automatic").count()
        page.click("#last")
        assert board_on(page).is_won
        page.click("#report")
        page.locator(link).wait_for()
        assert is_in_view(page, link)


def test_one_goes_from_game_to_game_and_is_told_of_one_that_is_not_there(visit, report):
    path, (first, second, *_, last) = report
    page = visit(path.with_name("report-games") / "1.html", "#deal=7")
    assert "no game of deal 7: it is not among the deals" in page.inner_text("body")
    played = {game["deal"] for game in Evaluation.load(path.parent).games()}
    won, skipped = played - {game["deal"] for game in report[1]}, set(range(32001, 32061)) - played
    for deals, reason in ((won, "the agent won it"), (skipped, "it was skipped")):
        page.fill("#deal", str(min(deals)))
        page.press("#deal", "Enter")
        assert reason in page.inner_text("#missing")
    visit(path.with_name("report-games") / "1.html", "#deal=7")
    assert not page.locator("#board").is_visible()
    for button, game in (("#next-game", first), ("#next-game", second), ("#previous-game", first)):
        page.click(button)
        assert page.inner_text("h1").startswith(f"Deal {game['deal']}")
    page.fill("#deal", str(last["deal"]))
    page.press("#deal", "Enter")
    assert page.inner_text("h1").startswith(f"Deal {last['deal']}")
    assert page.locator("#next-game").is_disabled()
    page.keyboard.press("w")
    assert page.inner_text("#where").startswith("Winning line")
    page.go_back()
    assert page.inner_text("h1").startswith(f"Deal {first['deal']}")


def test_a_drag_of_the_slider_writes_the_address_once(visit, report):
    page = visit(report[0].with_name("report-games") / "1.html")
    page.evaluate("() => { window.n = 0; history.replaceState = () => window.n++; }")
    box = page.locator("#slider").bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], box["y"], steps=30)
    page.mouse.up()
    assert (page.evaluate("window.n"), page.inner_text("#where")) == (1, "The last position")


class Stumbles:
    """It wins deal 1. In deal 2 one early reply is refused, and later all are."""

    observation = "text"

    def start(self, deals):
        self.replies = []
        for deal in deals:
            board = Board.from_deal(int(deal), ranks=9)
            (win,) = GameBatch.from_boards([board]).solve()
            game, moves = fcgym.Game(board), []
            for action in win.actions:
                moves.append(str(game.board.move(action)))
                game.play(moves[-1])
            self.replies.append(iter(moves if deal == 1 else [moves[0], "Hm", *moves[1:3]]))

    def act(self, prompts, games):
        return [next(self.replies[game], "I resign") for game in games]


def test_a_text_game_opens_at_the_reply_that_lost_it_and_a_won_one_can_be_read(visit):
    evaluate({"talker": Stumbles()}, "1-2", ranks=9).write_report("report.html")
    page = visit("report.html", "#game-1-2")
    assert "1 lost, and 1 won" in page.inner_text("body")
    page.click("#game-1-2")
    assert page.locator("#turns pre.reply").all_text_contents() == ["I resign"] * 3
    page.click("#to-refused")
    assert page.locator("#turns pre.reply").first.text_content() == "Hm"
    visit("report.html", "#game-1-1").click("#game-1-1")
    assert "Won in" in page.inner_text("#ending")
    assert page.locator("#turns pre.reply").count() == 1


def test_the_benchmarks_differences_fit_a_phone(visit):
    compare([f"a-long-name-of-an-entry={FIXTURES}/19dc8de/benchmark"]).write_report("report.html")
    table = visit("report.html").locator(".answer .wide").nth(1)
    assert "points" in table.inner_text()
    assert table.evaluate("each => each.scrollWidth <= each.clientWidth")
