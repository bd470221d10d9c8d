import importlib
import inspect
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import typer.main
from ruamel.yaml import YAML

from fcgym.cli.main import app
from fcgym.env import CARD_FEATURES, observe
from fcgym.env.options import Options
from fcgym.evaluation.benchmark.entries import SHIPPED
from fcgym.kernels.encodings import CARD_FEATURE_SCALES
from fcgym_agents import load_agent, loading
from fcgym_agents.storage import checkpoints
from fcgym_agents.training import load_config, train
from fcgym_agents.training.config import Config
from fcgym_agents.training.config_files import config_keys
from tests.samples import FIXTURES, ROOT, tiny

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def table(page, first_heading):
    text = (ROOT / "docs" / page).read_text()
    rows = re.search(rf"(?m)^\| {first_heading} \|.*\n\|---.*\n((?:\|.*\n)+)", text)[1].splitlines()
    return [[cell.strip(" `") for cell in row.split("|")[1:-1]] for row in rows]


GUIDE = ROOT / "docs" / "own-network.md"
WITH_CODE = [page for page in PAGES if blocks(page, "python") and page != GUIDE]


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
def test_python_examples_run(page):
    """With less training and fewer deals."""
    code = re.sub(r"\.learn\([\d_]+\)", ".learn(2048)", "\n".join(blocks(page, "python")))
    code = code.replace(
        "steps=300_000", 'steps=256, ppo={"envs": 8}, validation={"deals": "32001-32010"}'
    )
    exec(re.sub("62001-6[34]000", "62001-62010", code), {"__name__": "example"})


def test_the_guide_trains_a_network_written_outside_the_package(cli):
    for name, language in (("mine.py", "py"), ("mine.yaml", "yaml")):
        Path(name).write_text(*blocks(GUIDE, language))
    for line in blocks(GUIDE, "sh")[0].splitlines():
        assert cli(*shlex.split(line)[1:])[0] == 0, line
    assert load_agent("runs/mine").history.curve[-1]["win_rate"] > 0.6
    exec(*blocks(GUIDE, "python"), {"__name__": "example"})
    sys.modules.pop("mine")


ALGORITHMS = ROOT / "docs" / "own-algorithm.md"


def learn_as_in_the_guide(cli, number):
    for name, language in (("mine.py", "py"), ("mine.yaml", "yaml")):
        Path(name).write_text(blocks(ALGORITHMS, language)[number])
    for line in blocks(ALGORITHMS, "sh")[0].splitlines():
        assert cli(*shlex.split(line)[1:])[0] == 0, line
    sys.modules.pop("mine")
    curve = load_agent("runs/mine").history.curve
    assert curve[-1]["win_rate"] > max(curve[0]["win_rate"] + 0.2, 0.6)
    return curve


def test_the_guides_verdict_head_learns(cli):
    learn_as_in_the_guide(cli, 0)


@pytest.mark.slow
@pytest.mark.parametrize("number", [1, 2], ids=["REINFORCE", "DQN"])
def test_the_guides_algorithm_learns_and_resumes_to_the_same_weights_after_a_kill(cli, number):
    curve = learn_as_in_the_guide(cli, number)
    cut = Path("cut/checkpoint.safetensors")
    command = [sys.executable, "-m", "fcgym", "train", "mine.yaml", "--out", "cut"]
    with subprocess.Popen(command) as run:
        while run.poll() is None and not (cut.exists() and checkpoints.load(cut)[1].steps):
            time.sleep(0.02)
        run.kill()
    assert 0 < checkpoints.load(cut)[1].steps < curve[-1]["steps"]
    assert cli("train", "--out", "cut", "--resume")[0] == 0
    sys.modules.pop("mine")
    resumed, whole = (
        checkpoints.only_network(checkpoints.load(Path(folder, cut.name))[0])
        for folder in ("cut", "runs/mine")
    )
    assert checkpoints.checksum(resumed) == checkpoints.checksum(whole)


def reference():
    """The names that it lists, by what they are in."""
    sections = (ROOT / "docs/reference.md").read_text().split("\n## `")[1:]
    return {text.partition("`")[0]: names_in_first_cells(text) for text in sections}


def names_in_first_cells(text):
    return re.findall(r"`(\w+)`", " ".join(re.findall(r"(?m)^\|(.*?)\|", text)))


def test_the_reference_lists_every_public_name():
    for path, names in reference().items():
        assert sorted(names) == sorted(importlib.import_module(path).__all__), path


def test_the_tables_of_baselines_are_the_shipped_results():
    command = [sys.executable, ROOT / "scripts/ship_baseline.py"]
    printed = subprocess.check_output(command, text=True)
    assert printed.count("\n") > 4
    assert f"\n\n{printed}\n" in (ROOT / "docs/the-benchmark.md").read_text()
    (best,) = re.findall(r"best baseline wins ([\d.]+)%", (ROOT / "README.md").read_text())
    assert f"| {best} (" in next(row for row in printed.splitlines() if row.startswith("| `1M` |"))
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 1_000_000


def test_the_readmes_win_rates_are_those_of_the_tasks_page():
    tasks = {name: rates for name, *rates in table("tasks.md", "agent")}
    for name, _, *rates in table("../README.md", "agent"):
        standard, _, *fewer_cells, _ = (rate.split()[0] + "%" for rate in tasks[name])
        assert rates == [standard, *fewer_cells]


def test_the_manual_is_short():
    assert sum(len(page.read_text().split()) for page in ROOT.glob("docs/*.md")) <= 27_000


def test_the_changelogs_config_is_the_default_of_release_0_2():
    for_all, for_raw = blocks(ROOT / "CHANGELOG.md", "yaml")
    Path("old.yaml").write_text(for_all)
    ours = load_config("old.yaml")
    on_raw = load_config(
        "old.yaml", **YAML(typ="safe").load(for_raw), **{"env.id": "FreeCell-Raw-v0"}
    )
    others = {"env", "pqn"}  # that release had no PQN
    assert on_raw.model_dump(exclude=others) == ours.model_dump(exclude=others)
    assert on_raw.env.max_episode_steps == ours.env.max_episode_steps
    stored = load_config(FIXTURES / "run/config.yaml", ppo={"envs": 256, "rollout_steps": 32})
    assert (ours.ppo, ours.network.kind) == (stored.ppo, stored.network.kind)


def test_the_changelog_makes_search_from_its_two_files():
    shutil.copytree(loading.SHIPPED, "old")
    names = {}
    exec(*blocks(ROOT / "CHANGELOG.md", "py"), names)
    assert names["search"].version == load_agent("search").version


def test_every_public_function_class_and_method_has_a_docstring():
    bare = []
    for path in reference():
        module = importlib.import_module(path)
        for name in module.__all__:
            found = getattr(module, name)
            members = {name: found}
            if inspect.isclass(found):
                members |= {f"{name}.{k}": v for k, v in vars(found).items() if k[0] != "_"}
            for each, member in members.items():
                member = getattr(member, "fget", getattr(member, "__func__", member))
                if inspect.isclass(member) and not member.__doc__:
                    bare.append(f"{path}.{each}")
                if inspect.isfunction(member) and not inspect.getdoc(member):  # or its base's
                    bare.append(f"{path}.{each}")
    assert not bare, " ".join(bare)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_flags_configs_and_links_exist(page):
    text, commands = page.read_text(), typer.main.get_command(app).commands
    for name, rest in re.findall(
        r"(?m)(?:^|`)fcgym ([a-z]+)([^`#|\n]*)", "".join(blocks(page, "sh"))
    ):
        flags = {flag for p in commands[name].params for flag in (*p.opts, *p.secondary_opts)}
        assert set(re.findall(r"--[a-z-]+", rest)) <= flags
    for path in re.findall(r"\b(?:configs|scripts)/[\w/.-]*\w", text):
        assert (ROOT / path).exists() or page.name == "CHANGELOG.md"  # which names what has gone
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [
                heading.lower().replace(",", "").replace(" ", "-") for heading in headings
            ]


def test_the_envs_reference_tables_match_the_code():
    features = [(name, int(scale)) for name, scale, _ in table("environment.md", "feature")]
    assert features == [(name, CARD_FEATURE_SCALES[name]) for name in CARD_FEATURES]
    options = {
        name: YAML(typ="safe").load(default)
        for name, default, _ in table("environment.md", "option")
    }
    assert options == Options().as_keywords()
    env = gym.make("FreeCell-v0")
    assert [row[0] for row in table("environment.md", "key")] == list(env.reset()[1])
    for name, shape, dtype, _ in table("environment.md", "observation"):
        seen = observe(env.unwrapped.board, name)
        assert (str(seen.shape), seen.dtype) == (shape, np.dtype(dtype))


def test_the_config_table_matches_the_code():
    documented = {
        key: YAML(typ="safe").load(default) for key, default, _ in table("training.md", "key")
    }
    assert list(documented) == config_keys()
    for key, default in documented.items():
        value = Config().model_dump()
        for part in key.split("."):
            value = value[part]
        assert value == default, key


def test_every_row_of_the_config_table_has_a_meaning_and_every_metric_a_row():
    assert all(meaning for _, _, meaning in table("training.md", "key"))
    logged = set()
    for algorithm in ("ppo", "maskable_ppo", "dagger", "tree_search"):
        config = tiny(algorithm=algorithm, curriculum={"stages": [{"ranks": 5}]})
        train(config, algorithm, callback=lambda metrics, _: logged.update(metrics))
    assert logged == {name for name, _ in table("training.md", "metric")}
