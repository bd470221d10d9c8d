"""A user's script that evaluates on workers. With GUARD=no it acts as if it had no main guard."""

import os

import torch

from fcgym.evaluation import evaluate


class Agent:
    def act(self, observations, masks):
        assert torch.get_num_threads() == 1
        return masks.argmax(axis=1)


torch.set_num_threads(3)
if __name__ == "__main__" or os.environ["GUARD"] == "no":
    evaluate({"a": Agent()}, "1-3", workers=2, explain=False)
