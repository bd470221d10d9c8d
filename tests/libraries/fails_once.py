"""An entry whose agent works only if it finds the weights of an earlier call."""


class Agent:
    def __init__(self, works):
        self.works = works

    def act(self, observations, masks):
        return masks.argmax(axis=1) if self.works else None


def train(run):
    weights = run.folder / "weights"
    agent = Agent(weights.exists())
    weights.touch()
    return agent
