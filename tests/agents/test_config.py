from pathlib import Path

import pytest

from fcgym_agents.training import Config, load_config
from tests.samples import ROOT


def loaded(text, encoding="utf-8"):
    Path("run.yaml").write_text(text, encoding=encoding)
    return load_config("run.yaml")


def test_every_shipped_config_loads_and_ppo_yaml_is_the_defaults():
    configs = {path.stem: load_config(path) for path in (ROOT / "configs").rglob("*.yaml")}
    assert configs["ppo"] == Config() == loaded("")


def test_numbers_may_be_written_as_people_do():
    config = loaded("steps: 2e6\r\noptimiser:\r\n  learning_rate: 3e-4\r\n", "utf-16")
    assert (config.steps, config.optimiser.learning_rate) == (2_000_000, 3e-4)
    assert loaded("validation: {deals: 32001}").validation.deals == "32001"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ppo: {gama: 1}", r"unknown key 'ppo.gama' \(did you mean 'ppo.gamma'\?\)"),
        ("steps: many", "steps: must be a valid integer, not 'many'"),
        ("env: {take_back: 1}", "env.take_back: must be a valid boolean"),
        ("network: {hidden_features: [colour]}", "'colour' is not a feature"),
        ("seed: 1\nseed: 2", "line 2: seed is given twice"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("env: {observation: grid}", "needs env.observation 'cards'"),
        ("env: {deals: 31000-33000}", "may not draw from the test split"),
        ("env: {deals: validation}", "may not draw from the validation split"),
        ("validation: {deals: 1-100}", "may not use the test split"),
    ],
)
def test_a_bad_config_names_the_key(text, message):
    with pytest.raises(ValueError, match=message):
        loaded(text)
