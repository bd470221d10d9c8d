import ast
import graphlib
import importlib
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import fcgym.usage
from tests.samples import ROOT

MAY_IMPORT = {
    "kernels": "",
    "game": "kernels",
    "solver": "kernels game",
    "render": "kernels game",
    "env": "kernels game solver render",
    "llm": "kernels game solver env",
    "jobs": "game",
    "datasets": "kernels game solver env llm jobs",
    "evaluation": "kernels game solver render env llm jobs datasets",
    "play": "kernels game solver render",
    "jax": "kernels game solver env",
    "cli": "kernels game solver render env llm jobs datasets evaluation play fcgym_agents",
}
INNER_LAYERS = {
    "fcgym_agents": "storage networks network sb3_policy agents loading training benchmarking",
    "fcgym.evaluation.games": "settings replay mistakes solver_facts records migrations acting "
    "playing summary value_accuracy notes summarise joining report results job evaluate",
}
PUBLIC = ["fcgym", "fcgym.env", "fcgym.evaluation", "fcgym.jobs", "fcgym.llm", "fcgym.render"]
NETWORK_KERNELS = ["dense", "gradients", "network", "network_arrays", "simd"]  # the agents' own
NOT_OURS = ["_replace", "_execution_engine"]  # a namedtuple's, and autograd's
NOT_OURS += ["_foreach_add_", "_foreach_lerp_", "_foreach_mul_"]  # torch's, as are these:
NOT_OURS += ["_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"]


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(part for part in parts[parts[0] == "agents" :] if part != "__init__")


SOURCES = {
    module_name(path): ast.parse(path.read_text())
    for path in (*ROOT.glob("fcgym/**/*.py"), *ROOT.glob("agents/**/*.py"))
}


def names_imported(tree):
    """At any depth, so also inside functions and under TYPE_CHECKING; and by name, in a string."""
    for node in ast.walk(tree):
        named = str(node.value).partition(":")[0] if isinstance(node, ast.Constant) else ""
        if "." in named and named in SOURCES:
            yield named
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0)
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (prefix + alias.name for alias in node.names)
            yield from (name for name in names if name.startswith("fcgym"))


def layer(name):
    return name.removeprefix("fcgym.").partition(".")[0]


def test_imports_run_one_way():
    assert {path.parent.name for path in ROOT.glob("fcgym/*/__init__.py")} == set(MAY_IMPORT)
    for module, tree in SOURCES.items():
        if (own := layer(module)) in MAY_IMPORT:
            layers = set(map(layer, names_imported(tree))) & {*MAY_IMPORT, "fcgym_agents"}
            assert layers <= {own, *MAY_IMPORT[own].split()}, module


@pytest.mark.parametrize(("package", "lowest_first"), INNER_LAYERS.items())
def test_no_import_runs_upward_inside_a_package(package, lowest_first):
    def part(name):
        return name.removeprefix(f"{package}.").partition(".")[0]

    order = lowest_first.split()
    inside = [module for module in SOURCES if module.startswith(f"{package}.")]
    assert set(map(part, inside)) == set(order)
    for module in inside:
        imported = (n for n in names_imported(SOURCES[module]) if n.startswith(f"{package}."))
        highest = max(map(order.index, map(part, imported)), default=0)
        assert highest <= order.index(part(module)), module


def test_an_import_by_name_is_seen():
    tree = ast.parse('importlib.import_module("fcgym.llm.scoring")')
    assert list(names_imported(tree)) == ["fcgym.llm.scoring"]


def test_no_files_import_each_other():
    def file_of(name):
        return name if name in SOURCES else name.rpartition(".")[0]

    graph = {module: set(map(file_of, names_imported(tree))) for module, tree in SOURCES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(SOURCES)


def test_the_agents_use_only_what_any_user_can():
    public = {f"{m}.{name}" for m in PUBLIC for name in importlib.import_module(m).__all__}
    public |= {"fcgym.env.sb3.FreeCellVecEnv", "fcgym.arrays.Array"}
    for kernel in NETWORK_KERNELS:
        names = vars(importlib.import_module(f"fcgym.kernels.{kernel}"))
        public |= {f"fcgym.kernels.{kernel}", *(f"fcgym.kernels.{kernel}.{n}" for n in names)}
    public |= {"fcgym.kernels.jit.TILE_ROWS"}
    for part in ("copying", "env", "referee"):  # the two halves of `load_agent(env=...)`
        own_env = f"fcgym.evaluation.own_env.{part}"
        public |= {f"{own_env}.{name}" for name in vars(importlib.import_module(own_env))}
    public |= {"fcgym.evaluation.curves.CurvePoint", "fcgym.evaluation.curves.Validation"}
    public |= {"fcgym.jobs.formats.typed", "fcgym.jobs.formats.as_json"}
    public |= {"fcgym.jobs.migrations.present_algorithm"}
    public |= {f"fcgym.usage.{name}" for name in vars(fcgym.usage)}  # to say what a run did
    public |= {"fcgym.jobs.code.module_checksum"}
    public |= {"fcgym.jobs.secrets.SECRET_NAME", "fcgym.jobs.secrets.split_secrets"}
    for module, tree in SOURCES.items():
        # The benchmark is the harness's, and stands here only because it trains.
        if layer(module) == "fcgym_agents" and not module.startswith("fcgym_agents.benchmarking"):
            assert {n for n in names_imported(tree) if layer(n) != "fcgym_agents"} <= public, module
            for node in ast.walk(tree):
                if isinstance(node, ast.Attribute) and node.attr[0] == "_" != node.attr[1]:
                    owner = ast.unparse(node.value)
                    assert owner in ("self", "super()") or node.attr in NOT_OURS, module


def test_two_files_use_numbas_private_modules():
    users = [module for module, tree in SOURCES.items() if "numba.core" in ast.unparse(tree)]
    assert sorted(users) == ["fcgym.kernels.jit", "fcgym.kernels.simd"]


def test_the_core_works_without_the_extras_and_commands_name_them():
    program = Path(__file__).with_name("without_extras.py")
    works = ["solve --deals 1-3", "evaluate --agent heuristic --deals 1-3"]
    works.append("watch --agent solver --deal 1 --text")
    works.append("evaluate --agent policy --agent search --agent raw --deals 1-2")
    works.append("watch --agent policy --deal 1 --out game.html")
    needs = {"train": "train", "watch --deal 1": "viz"}
    needs["solve --deals 1-3 --ray auto"] = "ray"
    command = [sys.executable, program, *works, *needs]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    exits = [line for line in done.stdout.splitlines() if line.startswith("exit")]
    assert exits == ["exit 0"] * len(works) + ["exit 2"] * len(needs)
    messages = [line for line in done.stderr.splitlines() if line.startswith("fcgym:")]
    for message, extra in zip(messages, needs.values(), strict=True):
        assert f'pip install ".[{extra}]"' in message


def test_the_extras_name_what_their_libraries_need():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    names = {extra: [each.partition(">")[0] for each in extras[extra]] for extra in extras}
    assert names["minari"] == ["minari[hdf5]", "pillow"]  # it imports Pillow without declaring it
    assert names["ray"] == ["ray[client]"]  # for ray:// addresses
