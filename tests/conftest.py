import os
import sys

import pytest

# Before torch is imported: the tests run in parallel, a process a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    """No test writes into the checkout or the user's cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", sys.path.copy())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))


@pytest.fixture(autouse=True)
def tests_are_no_users_modules(monkeypatch):
    """Or each benchmark would pickle the values of every collected test module for its runs."""
    monkeypatch.setattr("fcgym.jobs.code._OURS", ("fcgym", "fcgym_agents", "tests"))


@pytest.fixture
def cli(capsys):
    """Run a command in this process, and return its exit code, output and errors."""
    from fcgym.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code, *capsys.readouterr())

    return run
