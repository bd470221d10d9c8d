import ast
import subprocess
import sys

from tests.samples import ROOT

MAY_IMPORT = {
    "kernels": set(),
    "game": {"kernels"},
    "solver": {"kernels", "game"},
    "render": {"kernels", "game", "solver"},
    "env": {"kernels", "game", "solver", "render"},
    "evaluation": {"kernels", "game", "solver", "render", "env"},
    "cli": {"kernels", "game", "solver", "render", "env", "evaluation", "fcgym_agents"},
    "fcgym_agents": {"kernels", "game", "solver", "env", "evaluation"},
}
OPTIONAL = [
    "torch",
    "stable_baselines3",
    "sb3_contrib",
    "pygame",
    "matplotlib",
    "PIL",
    "ray",
    "yaml",
]


def layers_imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                if (name := prefix + alias.name).startswith("fcgym"):
                    yield name.removeprefix("fcgym.").partition(".")[0]


def test_imports_run_one_way():
    folders = [
        p.parent for p in (*ROOT.glob("fcgym/*/__init__.py"), *ROOT.glob("agents/*/__init__.py"))
    ]
    assert {folder.name for folder in folders} == set(MAY_IMPORT)
    for folder in folders:
        for path in folder.rglob("*.py"):
            layers = set(layers_imported(path)) & set(MAY_IMPORT)
            assert layers <= MAY_IMPORT[folder.name] | {folder.name}, path


def test_the_core_works_without_the_extras_and_commands_name_them():
    program = f"""
import sys
sys.modules.update(dict.fromkeys({OPTIONAL}))
import gymnasium as gym
env = gym.make("fcgym:FreeCell-v0", render_mode="rgb_array").unwrapped
env.reset()
import fcgym.play.controller
from fcgym.cli.main import main
for command in sys.argv[1:]:
    try:
        main(command.split())
    except SystemExit as stop:
        print("exit", stop.code)
"""
    works = ["solve --deals 1-3", "evaluate --agent heuristic --deals 1-3"]
    needs = {"train": "train", "evaluate --agent policy": "train", "watch --deal 1": "viz"}
    needs["solve --deals 1-3 --ray auto"] = "ray"
    command = [sys.executable, "-c", program, *works, *needs]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    exits = [line for line in done.stdout.splitlines() if line.startswith("exit")]
    assert exits == ["exit 0"] * len(works) + ["exit 2"] * len(needs)
    messages = [line for line in done.stderr.splitlines() if line.startswith("fcgym:")]
    for message, extra in zip(messages, needs.values(), strict=True):
        assert f'pip install ".[{extra}]"' in message
