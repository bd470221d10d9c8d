import json
import threading
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecFrameStack,
    VecNormalize,
)
from torch import nn

import fcgym
from fcgym import Board, GameBatch
from fcgym.env import OBSERVATIONS
from fcgym.env.sb3 import FreeCellVecEnv
from fcgym.evaluation import AgentError, Evaluation, evaluate, play_games
from fcgym.evaluation.own_env import env as own_env
from fcgym_agents import load_agent
from fcgym_agents.agents.trained_moves import trained_moves
from fcgym_agents.sb3_policy import CardPolicy
from tests.agents import user_wrappers
from tests.agents.user_wrappers import WRAPPED, bare, by_checksum, own_mask, rescaled
from tests.samples import FIXTURES, varied_boards

DEALS = range(32_001, 32_006)
BRIEF = {"n_steps": 16, "batch_size": 16, "n_epochs": 1, "seed": 0}
KINDS = pytest.mark.parametrize("make", WRAPPED.values(), ids=WRAPPED)


def core_of(env):
    return getattr(env, "game", env).unwrapped


def deal_next(env, deal):
    """Also where a wrapper drops the options of `reset`."""
    core = core_of(env)
    core.reset = lambda seed=None, options=None: type(core).reset(core, options={"deal": deal})


def by_hand(act, env, deals=DEALS):
    """The last position of each game, in the loop that a user would write."""
    if hasattr(env, "update_running_mean"):
        env.update_running_mean = False
    ends = []
    for deal in deals:
        deal_next(env, deal)
        (observation, info), is_over = env.reset(), False
        while not is_over:
            masks = env.get_wrapper_attr("action_masks")()[None]
            is_dict = isinstance(observation, dict)
            seen = {k: v[None] for k, v in observation.items()} if is_dict else observation[None]
            observation, _, terminated, truncated, info = env.step(act(seen, masks)[0])
            is_over = terminated or truncated or info["illegal_action"]
        ends.append((core_of(env).board.key(), core_of(env).games.steps[0]))
    return ends


def by_harness(agent, deals=DEALS):
    games = play_games(agent, deals)
    return [(fcgym.replay(Board.from_deal(g.deal), g.moves).key(), g.nodes) for g in games]


def greedy(model):
    def act(observations, masks):
        given = {"action_masks": masks} if isinstance(model, MaskablePPO) else {}
        return model.predict(observations, deterministic=True, **given)[0]

    return act


def trained(envs, algorithm=MaskablePPO):
    is_dict = isinstance(envs.observation_space, gym.spaces.Dict)
    return algorithm("MultiInputPolicy" if is_dict else "MlpPolicy", envs, **BRIEF).learn(32)


@KINDS
def test_a_function_plays_exactly_the_games_of_a_hand_written_loop(make, monkeypatch):
    monkeypatch.setattr(own_env, "_MOST_COPIES", 2)  # so that copies take several deals
    expected = by_hand(by_checksum, make())
    assert by_harness(load_agent(by_checksum, env=make)) == expected
    assert by_harness(load_agent(by_checksum, env=make())) == expected
    assert by_harness(load_agent(by_checksum, env=bare)) != expected


@KINDS
def test_a_model_plays_in_its_training_env_and_a_zip_in_the_one_given(make):
    env = make()
    model = trained(DummyVecEnv([lambda: env]))
    model.save("model.zip")
    agents = load_agent(model), load_agent("model.zip", env=env), load_agent(model.policy, env=env)
    played = [by_harness(agent, DEALS[:2]) for agent in agents]
    assert played == 3 * [by_hand(greedy(model), env, DEALS[:2])]


def test_a_model_without_masks_is_masked_only_where_the_masks_fit_its_actions():
    renumbered = user_wrappers.Renumbered(bare())
    model = trained(renumbered, PPO)
    assert by_harness(load_agent(model)) == by_hand(greedy(model), renumbered)
    games = play_games(load_agent(trained(rescaled(), PPO)), DEALS[:2])
    assert "illegal action" not in [game.loss for game in games]


def by_hand_in_vec_env(model, envs):
    ends = []
    for deal in DEALS:
        envs.set_options({"deal": deal})
        observations, n_steps, is_over = envs.reset(), 0, False
        while not is_over:
            masks = np.array(envs.env_method("action_masks"))
            observations, _, dones, infos = envs.step(greedy(model)(observations, masks))
            n_steps, is_over = n_steps + 1, dones[0]
        ends.append((infos[0]["cards_home"], n_steps))
    return ends


@pytest.mark.parametrize(
    "make",
    [
        lambda: VecFrameStack(VecNormalize(FreeCellVecEnv(3, observation="compact")), 2),
        lambda: VecNormalize(VecFrameStack(make_vec_env(own_mask, 8), 2)),
        lambda: VecNormalize(make_vec_env(user_wrappers.in_a_dict, 2)),
    ],
)
def test_a_model_plays_behind_its_vector_wrappers(make):
    envs = make()
    model = trained(envs)
    agent = load_agent(model)
    model.learn(64)  # the agent follows both the weights and the statistics
    games = evaluate({"a": agent}, DEALS, explain=False).games()
    played = [(game["cards_home"], game["nodes"]) for game in games]
    assert model.get_vec_normalize_env().training
    model.get_vec_normalize_env().training = False
    assert played == by_hand_in_vec_env(model, envs)


def unbounded():
    return gym.wrappers.TransformObservation(
        bare(), np.copy, gym.spaces.Box(-np.inf, np.inf, (52, 32))
    )


def test_trained_statistics_are_never_dropped_or_replaced_by_blank_ones():
    envs = VecNormalize(make_vec_env(unbounded, 2))
    model = trained(envs)
    model.save("model.zip")
    envs.save("model.pkl")
    expected, blank = by_harness(load_agent(model)), VecNormalize(make_vec_env(unbounded))
    assert by_harness(load_agent(model, env=unbounded)) == expected
    assert by_harness(load_agent("model.zip+model.pkl", env=blank)) == expected
    assert by_harness(load_agent("model.zip", env=envs)) == expected
    with pytest.raises(ValueError, match="has seen none yet"):
        load_agent("model.zip", env=blank)
    with pytest.raises(ValueError, match="normalised observations"):
        load_agent("model.zip", env=unbounded)


class Shaped(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


def test_a_live_model_takes_other_rules_and_a_mask_on_the_instance_counts():
    assert not load_agent(trained(Shaped(bare())), plays_by="search").is_behind_wrappers
    model = trained(gym.Wrapper(bare(mask_repeats=False)))
    assert by_harness(load_agent(model, mask_repeats=True)) == by_hand(greedy(model), bare())
    env = bare()
    env.action_masks = lambda: user_wrappers.without_cells(env.unwrapped.action_masks())
    assert by_harness(load_agent(by_checksum, env=env)) == by_hand(by_checksum, own_mask())


def test_a_job_does_not_resume_in_another_env():
    trained(own_mask()).save("model.zip")
    evaluate({"a": load_agent("model.zip", env=own_mask)}, 1, explain=False, out="r")
    with pytest.raises(ValueError, match="wrappers"):
        evaluate({"a": load_agent("model.zip")}, 1, explain=False, out="r", resume=True)


def test_a_stored_network_is_tried_in_its_env_and_shows_what_it_forgoes():
    with pytest.raises(ValueError, match="cannot read that env's observations"):
        load_agent("policy", env=bare(observation="raw"))
    agent = load_agent("policy", env=gym.Wrapper(bare(take_back=True)))
    assert "no take-back" in str(evaluate({"a": agent}, 1, explain=False))


def test_a_model_in_subprocesses_plays_in_their_env():
    for make, wrappers in ((own_mask, ["ActionMasker"]), (bare, [])):
        envs = make_vec_env(
            make, 1, vec_env_cls=SubprocVecEnv, vec_env_kwargs={"start_method": "fork"}
        )
        model = trained(envs)
        agent = load_agent(model)
        model.learn(16)  # its workers live on
        envs.close()
        assert by_harness(agent) == by_hand(greedy(model), make())
        record = evaluate({"a": agent}, 1, explain=False).summary["agents"]["a"]["record"]
        assert list(record["wrappers"]) == wrappers
        with pytest.raises(ValueError, match=r"processes are closed.*env=make_env"):
            load_agent(model)


def test_a_bare_env_keeps_the_batched_path(monkeypatch):
    model = trained(
        make_vec_env(lambda: gym.wrappers.FlattenObservation(bare()), 2, monitor_dir="logs")
    )
    agents = load_agent(model), load_agent(by_checksum, env=bare(max_episode_steps=5))
    monkeypatch.delattr(own_env.OwnEnv, "opened")
    for agent in agents:
        assert max(game.length for game in play_games(agent, DEALS)) > 5


def test_the_owners_env_is_left_as_it_was():
    env = gym.wrappers.RecordVideo(
        gym.wrappers.NormalizeObservation(bare(render_mode="rgb_array")), "videos", lambda n: n > 0
    )
    env.reset(seed=0)
    env.step(0)
    step = user_wrappers.Renumbered.step

    def state():
        return (
            env.unwrapped.board,
            env.env.obs_rms.count,
            env.env.update_running_mean,
            env.episode_id,
        )

    before = state()
    by_harness(load_agent(by_checksum, env=user_wrappers.RenumberedWithMask(env)))
    by_harness(load_agent(by_checksum, env=lambda: env))

    def filmed():
        return user_wrappers.RenumberedWithMask(
            gym.wrappers.RecordVideo(bare(render_mode="rgb_array"), "videos")
        )

    by_harness(load_agent(by_checksum, env=filmed))
    assert (state(), list(Path("videos").iterdir())) == (before, [])
    assert user_wrappers.Renumbered.step is step


def test_a_monitors_file_does_not_stop_the_copy_and_is_not_written():
    model = trained(make_vec_env(rescaled, 1, monitor_dir="logs"))
    log = Path("logs/0.monitor.csv").read_text()
    assert by_harness(load_agent(model)) == by_hand(greedy(model), rescaled())
    assert Path("logs/0.monitor.csv").read_text() == log


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (lambda: gym.make("CartPole-v1"), "must be over one FreeCell env"),
        (lambda: gym.wrappers.NormalizeObservation(bare()), "has seen none yet"),
        (lambda: VecNormalize(make_vec_env(bare, 2)), "has seen none yet"),
        (lambda: gym.wrappers.vector.FlattenObservation(gym.make_vec("FreeCell-v0")), "one env"),
        (lambda: None, "not NoneType"),
    ],
)
def test_an_env_that_cannot_serve_is_refused_at_once(env, message):
    with pytest.raises(ValueError, match=message):
        load_agent(by_checksum, env=env)


def test_a_model_whose_env_cannot_be_copied_asks_for_one():
    env = rescaled()
    env.lock = threading.Lock()
    model = trained(env)
    with pytest.raises(ValueError, match=r"cannot be copied.*env=make_env"):
        load_agent(model)
    assert by_harness(load_agent(model, env=rescaled)) == by_hand(greedy(model), env)


@pytest.mark.parametrize(
    "make",
    [
        rescaled,
        user_wrappers.in_a_dict,
        lambda: gym.wrappers.TransformObservation(bare(), lambda seen: seen[::-1].copy(), None),
        lambda: user_wrappers.CardThenKind(bare()),
    ],
)
def test_a_zip_of_changed_observations_or_actions_needs_its_env(make):
    trained(make()).save("model.zip")
    with pytest.raises(ValueError, match=r"model.zip\+module:make_env"):
        load_agent("model.zip")
    with pytest.raises(ValueError, match=r"model\.zip"):
        load_agent("model.zip", env=bare)


def test_two_calls_of_learn_keep_the_rules_and_the_table_says_how_a_zip_played():
    model = trained(bare(mask_repeats=False))
    model.learn(16).save("model.zip")
    result = evaluate({"live": load_agent(model), "zip": load_agent("model.zip")}, 1, explain=False)
    live, zipped = (result.summary["agents"][name] for name in ("live", "zip"))
    assert [a["record"]["take_back"] for a in (live, zipped)] == [False, False]
    assert [a["record"]["mask_repeats"] for a in (live, zipped)] == [False, True]
    assert "played in the bare env" in zipped["remarks"]
    assert not live["remarks"]


@pytest.mark.parametrize(
    ("options", "task", "wanted"),
    [
        ({"take_back": True}, {"env": "FreeCell-2Cells-v1"}, "take_back=False"),
        ({"mask_repeats": False}, {"env": "FreeCell-Mini-v0"}, "mask_repeats=True"),
        ({}, {"env": "FreeCell-Raw-v0"}, "mask_repeats=False"),
        ({}, {"supermoves": False}, "supermoves=False"),
    ],
)
def test_rules_that_the_task_forbids_are_refused_before_any_game(options, task, wanted):
    agent = load_agent(lambda *_: pytest.fail("it played"), env=bare(**options))
    with pytest.raises(ValueError, match=f"task forbids.*{wanted}"):
        evaluate({"a": agent}, DEALS, out="results", **task)
    assert not Path("results").exists()


def test_the_task_chooses_the_cells_and_the_table_shows_each_agents_rules():
    wrapped = load_agent("heuristic", env=lambda: gym.Wrapper(bare()))
    plain = load_agent("heuristic", env=bare)
    agents = {"wrapped": wrapped, "plain": plain, "random": load_agent("random")}
    result = evaluate(agents, "32001-32040", free_cells=1, ranks=9, explain=False)
    moves = {name: [g["moves"] for g in result.games() if g["agent"] == name] for name in agents}
    assert moves["wrapped"] == moves["plain"]
    assert "take-back on" in str(result)
    assert str(result).count("no take-back") == 2
    bound = evaluate({"a": agents["random"]}, 1, take_back=False, explain=False)
    assert bound.summary["agents"]["a"]["record"]["take_back"] is False
    assert "own rules" not in str(bound)


@pytest.mark.parametrize("illegal_action", ["ignore", "terminate", "raise"])
def test_an_illegal_move_loses_its_game_and_is_named(illegal_action):
    env = gym.Wrapper(bare(illegal_action=illegal_action))
    (game,) = play_games(load_agent(lambda _, masks: masks.argmin(axis=1), env=env), 1)
    assert (game.loss, game.length) == ("illegal action", 0)
    assert game.details["illegal_move"].startswith("action 0: ")


class Stalls(gym.Wrapper):
    def step(self, action):
        return self.unwrapped.games.observe()[0], 0.0, False, False, {}


class ClaimsAWin(gym.Wrapper):
    def step(self, action):
        observation, _, _, _, info = self.env.step(action)
        return observation, 1.0, True, False, info | {"is_success": True}


class AsksTheSolver(gym.ObservationWrapper):
    def observation(self, observation):
        self.unwrapped.games.solve(10)
        return observation


class FailsOnADeal(gym.Wrapper):
    def step(self, action):
        assert self.unwrapped.games.deals[0] != DEALS[2]
        return self.env.step(action)


def test_only_the_moves_that_reach_our_env_count():
    def played(wrapper):
        (game,) = play_games(load_agent(by_checksum, env=wrapper(bare())), 1)
        return game

    assert (played(Stalls).length, played(Stalls).loss) == (0, "time-out")
    assert (played(ClaimsAWin).length, played(ClaimsAWin).won) == (1, False)
    assert played(AsksTheSolver).nodes is None
    with pytest.raises(AgentError, match=f"deal {DEALS[2]}: its env raised AssertionError"):
        by_harness(load_agent(by_checksum, env=FailsOnADeal(bare())))


def test_such_an_agent_works_with_workers_reports_and_watch(cli):
    model = trained(VecFrameStack(make_vec_env(own_mask, 2), 2))
    agents = {"model": load_agent(model), "function": load_agent(by_checksum, env=own_mask())}
    here, there = (evaluate(agents, DEALS[:2], explain=False, workers=n) for n in (1, 2))
    assert list(here.games()) == list(there.games())

    trained(rescaled()).save("model.zip")
    name = f"model.zip+{user_wrappers.__name__}:rescaled"
    flags = "--deals", 32001, "--explain-nodes", 100, "--out", "results", "--report"
    assert cli("evaluate", "--agent", f"mine={name}", *flags)[0] == 0
    assert "played behind RescaleObservation" in str(Evaluation.load("results"))
    assert json.loads(Path("results/games.jsonl").read_text())["values"]
    assert (
        cli("watch", "--agent", name, "--deal", 32001, "--explain-nodes", 100, "--out", "a.html")[0]
        == 0
    )
    function = f"{user_wrappers.__name__}:by_checksum+{user_wrappers.__name__}:stacked"
    assert cli("evaluate", "--agent", function, "--deals", 1, "--no-explain")[0] == 0


class DictNetwork(nn.Module):
    def __init__(self):
        super().__init__()
        self.logits, self.frozen = nn.Linear(52 * 32, 260), nn.Dropout()

    def forward(self, observations, masks):
        logits = self.frozen(self.logits(observations["observation"].flatten(1)))
        return logits, logits[:, 0]


def test_a_network_plays_on_dicts_and_keeps_each_submodules_mode():
    network = DictNetwork()
    network.frozen.eval()

    def act(observations, masks):
        logits, _ = network({k: torch.as_tensor(v) for k, v in observations.items()}, masks)
        return np.where(masks, logits.detach(), -np.inf).argmax(axis=1)

    agent = load_agent(network, env=user_wrappers.in_a_dict)
    assert by_harness(agent) == by_hand(act, user_wrappers.in_a_dict())
    assert [module.training for module in network.modules()] == [True, True, False]


def test_what_cannot_be_played_is_refused_with_the_line_that_works():
    network = nn.Sequential(nn.Linear(52 * 32, 260))
    with pytest.raises(ValueError, match=r"load_agent\(act, env=make_env\)"):
        load_agent(network)
    with pytest.raises(ValueError, match="OrderedDict is no agent"):
        load_agent(network.state_dict())
    for name, is_zip in (("a.pt", True), ("b.zip", True), ("c.pth", False)):
        torch.save(network.state_dict(), name, _use_new_zipfile_serialization=is_zip)
        with pytest.raises(ValueError, match=r"torch.save.*load_agent\(network\)") as refusal:
            load_agent(name)
        assert "damaged" not in str(refusal.value)
    with pytest.raises(ValueError, match="search plans from boards"):
        load_agent("search", env=rescaled)
    policy = MaskablePPO(CardPolicy, bare()).policy
    assert (
        evaluate({"a": load_agent(policy)}, 1, explain=False).summary["agents"]["a"]["games"] == 1
    )


@pytest.mark.parametrize("kind", OBSERVATIONS)
@pytest.mark.parametrize("rules", [{"take_back": False}, {"supermoves": False}])
def test_practised_moves_are_those_of_the_narrower_rules(kind, rules):
    games = GameBatch.from_boards(list(varied_boards(8)), autoplay=False)
    masks, narrower = games.masks(), games.with_options(**rules).masks()
    assert (masks != narrower).any()
    switches = {"take_back": True, "supermoves": True} | rules
    expected = np.where(narrower.any(axis=1, keepdims=True), narrower, masks)
    np.testing.assert_equal(trained_moves(games.observe(kind), masks, kind, **switches), expected)


@pytest.mark.parametrize("name", ["policy", "raw", FIXTURES / "13154ac/ppo"])
def test_a_stored_network_takes_a_card_back_only_if_it_must(name):
    with warnings.catch_warnings(action="ignore"):
        agent = load_agent(name)
    games = GameBatch.from_boards(
        list(varied_boards(8)), autoplay=False, observation=agent.observation
    )
    practised = games.with_options(take_back=False).masks()
    take_backs = games.masks() & ~practised
    rows = np.flatnonzero(take_backs.any(axis=1) & practised.any(axis=1))
    observations = games.observe()[rows]
    assert practised[rows, agent.act(observations, games.masks()[rows].astype(np.int8))].all()
    assert take_backs[rows, agent.act(observations, take_backs[rows])].all()
