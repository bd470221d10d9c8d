from pathlib import Path

import minari
import numpy as np

import fcgym
from fcgym.env import decode
from tests.samples import INPUTS


def test_demonstrations_load_back_with_minari(cli):
    assert cli("demonstrations", "--deals", "11981-11983", "--out", "demos")[0] == 0
    dataset = minari.MinariDataset("demos/data")
    assert dataset.recover_environment().spec.id == "FreeCell-v0"
    assert dataset.recover_environment().spec.max_episode_steps == 300
    for episode, deal in zip(dataset.iterate_episodes(), (11981, 11983), strict=True):
        board = fcgym.Board.from_deal(deal)
        assert len(episode) == fcgym.solve(board, short=True).length
        assert decode(episode.observations[0]).key() == board.autoplay().key()
        assert decode(episode.observations[-1]).is_won
        assert episode.infos["action_mask"][np.arange(len(episode)), episode.actions].all()
        assert episode.terminations[-1]


def test_a_catalogues_games_export_as_demonstrations(cli):
    assert (
        cli("demonstrations", "--moves", INPUTS / "catalogue-40001.moves", "--out", "demos")[0] == 0
    )
    (episode,) = minari.MinariDataset("demos/data").iterate_episodes()
    assert decode(episode.observations[-1]).is_won
    assert episode.infos["action_mask"][np.arange(len(episode)), episode.actions].all()


def test_minari_lists_and_loads_a_dataset_in_its_own_folder(cli, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("root").resolve()))
    assert cli("demonstrations", "--deals", 1, "--out", "root/cards/short-v2")[0] == 0
    assert list(minari.list_local_datasets()) == ["cards/short-v2"]
    assert minari.load_dataset("cards/short-v2").id == "cards/short-v2"
    assert "such as demos-v0" in cli("demonstrations", "--deals", 1, "--out", "demos")[2]


def test_the_recovered_env_has_the_time_limit_that_a_long_game_was_played_under(cli):
    game = fcgym.Game(fcgym.Board.from_deal(1))
    for move in fcgym.solve(game.start).actions:
        back_and_forth = (m for m in game.legal_moves() if m.target < 8 > m.source and m.count == 1)
        for there in back_and_forth if game.length < 300 else ():
            back = fcgym.Move(there.target, there.source)
            if (
                back in game.board.play(there).legal_moves()
                and game.board.play(there).play(back) == game.board
            ):
                for _ in range(150):
                    game.play(there), game.play(back)
                break
        game.play(game.board.move(move))
    Path("long.txt").write_text(f"#1\n{fcgym.format_moves(game.moves)}")
    assert cli("demonstrations", "--moves", "long.txt", "--out", "long-v0")[0] == 0
    dataset = minari.MinariDataset("long-v0/data")
    env, (episode,) = dataset.recover_environment(), dataset
    env.reset(options={"deal": 1})
    assert len(episode) > 300
    assert [env.step(action)[3] for action in episode.actions] == episode.truncations.tolist()
