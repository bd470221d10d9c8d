"""Compare the folders `new` and `v1` with those of earlier releases, without torch."""

import sys

sys.modules["torch"] = None

from fcgym.evaluation import compare  # noqa: E402

results, task_evaluation, evaluation = sys.argv[1:]
for folders in (["new", results], ["v1", task_evaluation]):
    assert len(compare(folders).summary["pairs"]) == 3
assert len(compare([evaluation]).summary["methods"]) == 1
