"""A user's own network, reward and observation."""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fcgym_agents import load_agent
from fcgym_agents.storage import checkpoints
from fcgym_agents.training import train
from tests.samples import tiny

PARTS = {"network.kind": "mine:Net", "env.reward": "mine:reward", "env.observation": "mine:piles"}


@pytest.fixture(autouse=True)
def mine(monkeypatch):
    shutil.copy(Path(__file__).with_name("user_parts.py"), "mine.py")
    monkeypatch.setattr("fcgym_agents.storage.user_code._given", {})
    yield
    sys.modules.pop("mine", None)


@pytest.mark.parametrize("algorithm", ["ppo", "maskable_ppo", "dagger"])
def test_a_run_with_own_parts_resumes_and_is_an_agent(cli, algorithm):
    def stop(steps, curve):
        if len(curve) > 1:
            raise KeyboardInterrupt

    config = tiny(algorithm=algorithm, **PARTS)
    train(config, "whole")
    with pytest.raises(KeyboardInterrupt):
        train(config, "cut", progress=stop)
    assert cli("train", "--out", "cut", "--resume")[0] == 0
    assert load_agent("cut").version == load_agent("whole").version
    assert (
        cli("evaluate", "--agent=cut", "--agent=search:cut", "--deals=1-2", "--max-nodes=50")[0]
        == 0
    )
    assert cli("watch", "--agent=cut", "--deal=1", "--text")[0] == 0


def test_parts_may_be_objects_and_are_stored_by_the_names_that_import_them():
    sys.path.append(str(Path.cwd()))
    module = importlib.import_module("mine")
    objects = {key: getattr(module, name.partition(":")[2]) for key, name in PARTS.items()}
    assert tiny(**objects).model_dump() == tiny(**PARTS).model_dump()

    class Local(module.Net):
        pass

    config = tiny(**objects | {"network.kind": Local, "env.reward": lambda old, new: new.won})
    train(config, "run"), train(config, "run", resume=True)
    assert isinstance(load_agent("run").network, Local)
    sys.modules["fcgym_agents.storage.user_code"]._given.clear()
    with pytest.raises(ValueError, match="given as an object that cannot be imported"):
        load_agent("run")


@pytest.mark.slow
def test_parts_from_a_script_are_found_in_that_script():
    subprocess.run([sys.executable, "mine.py"], check=True)
    assert type(load_agent("run").network).__module__ == "mine"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"network.args": {"outputs": 9}}, r"mine:Net.*logits of shape \(3, 260\).*not \(3, 8\)"),
        ({"network.args": {"depth": 9}}, "cannot make mine:Net.*'depth'"),
        ({"network.kind": "mine:Nett"}, "network.kind: cannot load mine:Nett"),
        ({"network.kind": "mine:reward"}, "not a subclass of torch.nn.Module"),
        ({"env.reward": "absent:reward"}, "env.reward: .*No module named 'absent'"),
        ({"env.reward": "mine:piles"}, r"not a function of \(before, after\)"),
        ({"env.reward": "mine:too_few"}, r"env.reward mine:too_few.*shape \(3,\)"),
        ({"env.observation": "mine:too_few"}, r"env.observation mine:too_few.*shape \(3, 52\)"),
        ({"env.observation": "mine:reward"}, "Gymnasium `space`"),
    ],
)
def test_a_wrong_part_is_named_before_anything_is_written(change, cause):
    with pytest.raises(ValueError, match=cause):
        train(tiny(**PARTS | change), "run")
    assert not Path("run").exists()


@pytest.mark.parametrize("section", ["network.kind", "env.observation"])
@pytest.mark.parametrize(
    "name", ["os:system", "mine:gym.os.system", "this:s", "run.planted:Net", "planted:Net"]
)
def test_a_downloaded_run_cannot_run_code(section, name, monkeypatch, capsys):
    train(tiny(steps=1, **PARTS), "run")
    Path("run/planted.py").write_text("print('ran')")
    tensors, description = checkpoints.load(Path("run"))
    outer, inner = section.split(".")
    description.config[outer][inner] = name
    checkpoints.save(Path("run/best.safetensors"), tensors, description)
    folder = Path("run").resolve()
    if name == "planted:Net":
        monkeypatch.chdir("run")
    with pytest.raises(ValueError, match=f"{section}: "):
        load_agent(folder)
    assert not capsys.readouterr().out
