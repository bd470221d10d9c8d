"""The shell scripts, with stand-ins for Python and its tools. Windows itself is not tested."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.samples import ROOT

STAND_IN = ROOT / "tests/inputs/stand-in.sh"


@pytest.mark.parametrize(
    ("system", "python", "folder"), [("msys", "python", "Scripts"), ("linux-gnu", "python3", "bin")]
)
def test_the_scripts_find_python_and_the_venvs_tools(system, python, folder):
    shutil.copytree(ROOT / "scripts", "scripts")
    for name in "pyproject.toml", "constraints.txt":
        shutil.copy(ROOT / name, name)
    Path("path").mkdir()
    shutil.copy(STAND_IN, Path("path", python))
    Path("path", python).chmod(0o755)
    path = f"{Path('path').resolve()}{os.pathsep}{os.environ['PATH']}"
    environment = {"PATH": path, "OSTYPE": system, "VENV_FOLDER": folder}
    for script in "quickstart", "test":
        subprocess.run(["bash", f"scripts/{script}"], env=environment, check=True)
    expected = [f"path/{python}"] * 2
    expected += [
        f"{folder}/{name}" for name in ("pip", "fcgym", "fcgym", "python", "pip", "pytest")
    ]
    assert Path("calls").read_text().split() == expected
