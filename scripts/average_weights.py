"""Write the mean of some checkpoints of one run, as weights with the last one's description.

    python scripts/average_weights.py OUT CHECKPOINT ...

At a constant learning rate the weights wander about a good point, and their mean lies nearer to it.
"""

import sys
from pathlib import Path

from msgspec.structs import replace

from fcgym_agents.storage import checkpoints


def average(out: Path, files: list[Path]) -> None:
    networks = [checkpoints.only_network(checkpoints.load(file)[0]) for file in files]
    mean = {name: sum(each[name] for each in networks) / len(networks) for name in networks[0]}
    checkpoints.save(out, mean, replace(checkpoints.describe(files[-1]), state=None))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    average(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
