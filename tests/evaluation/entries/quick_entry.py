"""Stands in for the function and the agent that the manual's commands name."""


class Agent:
    def act(self, observations, masks):
        return masks.argmax(axis=1)


def train(run, learning_rate=3e-3):
    run.validate(Agent(), run.steps)
    return Agent()
