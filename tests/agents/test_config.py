from pathlib import Path

import pytest

from fcgym import Deals
from fcgym_agents.storage import checkpoints
from fcgym_agents.training import Config, load_config, train
from tests.samples import FIXTURES, ROOT


def loaded(text, encoding="utf-8"):
    Path("run.yaml").write_text(text, encoding=encoding)
    return load_config("run.yaml")


def test_every_shipped_config_loads():
    assert len([load_config(path) for path in (ROOT / "configs").rglob("*.yaml")]) >= 8


@pytest.mark.parametrize("task", ["FreeCell-v0", "FreeCell-Raw-v0", "FreeCell-2Cells-v1"])
def test_a_file_an_override_and_no_config_all_start_from_the_tasks_recipe(task):
    recipe = load_config(**{"env.id": task})
    assert loaded(f"seed: 0\nenv: {{id: {task}}}") == recipe == Config(env={"id": task})
    own = loaded(f"algorithm: mine:Mine\nenv: {{id: {task}}}")
    assert own == recipe.model_copy(update={"algorithm": "mine:Mine"})


def test_an_override_leaves_a_keys_neighbours_alone():
    assert (
        loaded("ppo.envs: 512\nppo: {gamma: 0.9}").ppo
        == Config(ppo={"envs": 512, "gamma": 0.9}).ppo
    )
    for override in ({"ppo": {"epochs": 2}}, {"ppo.epochs": 2}):
        ppo = load_config("run.yaml", **override).ppo
        assert (ppo.envs, ppo.gamma, ppo.epochs) == (512, 0.9, 2)


def test_a_tasks_own_keys_lie_over_the_file_and_under_an_override():
    text = "ppo: {envs: 8, epochs: 2}\ntasks: {FreeCell-v0: {ppo.envs: 16}}"
    assert loaded(text) == load_config(ppo={"envs": 16, "epochs": 2})
    assert load_config("run.yaml", env={"id": "FreeCell-Raw-v0"}).ppo.envs == 8
    assert load_config("run.yaml", ppo={"envs": 32}).ppo.envs == 32
    assert loaded("algorithm_args: {tasks: 3}").algorithm_args == {"tasks": 3}


def test_a_tasks_own_keys_lie_over_the_options_of_its_id():
    loaded("tasks: {FreeCell-2Cells-v1: {env.deals: 1000001-1000100}}")
    env = load_config("run.yaml", env={"id": "FreeCell-2Cells-v1"}).env
    assert (env.deals, env.free_cells) == ("1000001-1000100", 2)


def test_a_tasks_id_sets_the_env():
    env = loaded("env: {id: FreeCell-2Cells-v1, reward: sparse}").env
    assert (env.free_cells, env.solvable_only, env.reward) == (2, False, "sparse")
    assert (
        load_config(
            ROOT / "tests/fixtures/run/config.yaml", **{"env.id": "FreeCell-Mini-v0"}
        ).env.ranks
        == 10
    )


def test_numbers_may_be_written_as_people_do():
    config = loaded("steps: 2e6\r\noptimiser:\r\n  learning_rate: 3e-4\r\n", "utf-16")
    assert (config.steps, config.optimiser.learning_rate) == (2_000_000, 3e-4)
    assert loaded("seed: 010  # café", "cp1252").seed == 10
    assert loaded("validation: {deals: 32001}").validation.deals == "32001"


def test_a_number_in_quotes_is_that_number_where_a_number_belongs():
    quoted = """
        steps: "2e6"
        seed: "9007199254740993"
        env: {id: FreeCell-Mini-v0, ranks: "10", solvable_only: "500"}
        ppo: {gamma: "0.9", keep: "0.5", retry_lost: "0.1", value_weight: "4"}
        curriculum: {free_cells: ["4", "3"]}
    """
    assert loaded(quoted) == loaded(quoted.replace('"', ""))
    assert loaded(quoted).seed == 2**53 + 1
    assert loaded('start_from: "007"').start_from == "007"


def test_tabs_may_indent():
    text = "curriculum:\n\tstages:\n\t\t- ranks: 5\n\t\t\tuntil_steps: 9\n\t\t- ranks: 6"
    assert loaded(text) == loaded("curriculum.stages: [{ranks: 5, until_steps: 9}, {ranks: 6}]")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ppo: {gama: 1}", r"unknown key 'ppo.gama' \(did you mean 'ppo.gamma'\?\)"),
        ("steps: many", "steps: must be a valid integer, not 'many'"),
        ('steps: "1.5"', "steps: must be a valid integer"),
        ('ppo: {gamma: "nan"}', "ppo.gamma: must be"),
        ("ppo:\n    envs: 8\n\tgamma: 1", r"line 3: found character '\\t'"),
        ("env: {take_back: 1}", "env.take_back: must be a valid boolean"),
        ("network: {masked_features: [colour]}", "'colour' is not a feature"),
        ("tasks: [FreeCell-v0]", "tasks must map ids to keys"),
        ("tasks: {hard: {steps: 1}}", "must be one of FreeCell-v0, .* not 'hard'"),
        ("tasks: {FreeCell-v0: {env.id: FreeCell-Raw-v0}}", "may not name another task"),
        ("tasks: {FreeCell-v0: {ppo.envs: 1, ppo: {envs: 2}}}", "ppo.envs is given twice"),
        ("seed: 1\nseed: 2", 'line 2: found duplicate key "seed"'),
        ("ppo.envs: 1\nppo: {envs: 2}", "ppo.envs is given twice"),
        ("ppo: {envs: 2000000000}", "ppo.envs: must be less than or equal to 65536"),
        ("ppo: {envs: 65536, rollout_steps: 65536}", "may be at most 4,194,304"),
        pytest.param("seed: " + "[" * 5000 + "]" * 5000, "may nest 20 deep", id="brackets"),
        pytest.param("a: &a [1]\nb: [" + "*a, " * 99 + "]", "have 10 aliases", id="aliases"),
        pytest.param("#" * 300_000, "over 256 KiB", id="long"),
        ("env: {id: FreeCell-Mini-v0, ranks: 5}", "FreeCell-Mini-v0 has ranks=10"),
        ("curriculum: {stages: [{ranks: 5}, {}]}", "stage 1 never ends"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("env: {observation: grid}", "needs env.observation 'cards'"),
        ("env: {deals: 31000-33000}", "may not draw from the test split"),
        ("env: {deals: validation}", "may not draw from the validation split"),
        ("practice_cells: [4, 3]", "unknown key 'practice_cells'"),
        (f"validation: {{deals: {next(iter(Deals.parse('hard')))}}}", "hard split, or any part"),
        ("validation: {deals: 1000001-1000100}", "may not be among the training deals"),
        ("validation: {deals: 1-100}", "may not use the test split"),
    ],
)
def test_a_bad_config_names_the_key(text, message):
    with pytest.raises(ValueError, match=message):
        loaded(text)


@pytest.mark.parametrize("tasks", ["", "{}", "{FreeCell-v0: }", "\n  FreeCell-Raw-v0:"])
def test_tasks_may_be_empty(tasks):
    Path("c.yaml").write_text(f"steps: 5\ntasks: {tasks}\n")
    assert load_config("c.yaml") == load_config(steps=5)


def test_a_wrong_key_under_another_task_is_named():
    with pytest.raises(ValueError, match=r"FreeCell-Raw-v0: unknown key 'ppo.epoch' \(did you"):
        load_config(tasks={"FreeCell-Raw-v0": {"ppo": {"epoch": 2}}})


def test_fine_tuning_has_a_gentle_rate_and_a_resumed_run_keeps_the_one_that_it_began_with():
    def settings(**changes):
        brief = {"steps": 64, "ppo": {"envs": 4}, "validation": {"deals": "32001-32002"}}
        return load_config(start_from=FIXTURES / "e05b396/seed-0", **brief, **changes)

    began_with = checkpoints.describe(FIXTURES / "e05b396/seed-0").config["optimiser"]
    assert settings().optimiser.learning_rate == pytest.approx(began_with["learning_rate"] / 20)
    curve = train(settings(optimiser={"learning_rate": 0.006}), "run")  # the default of 0.4
    assert train(settings(), "run", resume=True) == curve
    with pytest.raises(ValueError, match="learning_rate"):
        train(settings(optimiser={"learning_rate": 0.002}), "run", resume=True)
