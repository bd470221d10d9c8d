import re
import subprocess
import sys

import nbclient
import nbformat
import pytest

from tests.samples import ROOT


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "size"), [("ppo", 100_000), ("jax_ppo", 100_000), ("jax_mctx", 48)]
)
def test_the_example_gains_on_where_it_starts(example, size):
    command = [sys.executable, ROOT / f"docs/examples/{example}.py", str(size)]
    before, after = map(float, re.findall(r": (.*)%", subprocess.check_output(command, text=True)))
    print(example, before, after)
    assert after > max(before + 10, 60)


@pytest.mark.slow
def test_the_tutorial_runs_and_draws():
    notebook = nbclient.execute(nbformat.read(ROOT / "docs/tutorial.ipynb", 4))
    shown = [
        kind
        for cell in notebook.cells
        for out in cell.get("outputs", ())
        for kind in out.get("data", ())
    ]
    assert (shown.count("text/html"), shown.count("image/png")) == (2, 2)
