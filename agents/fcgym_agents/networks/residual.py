"""The residual network: the graph network with a stronger message-passing block."""

from torch import Tensor, nn
from torch.nn import functional

from fcgym.kernels.dense import NORM_EPSILON
from fcgym.kernels.network import BOARD_SCALE
from fcgym.kernels.network_arrays import N_MESSAGES
from fcgym_agents.networks.graph import GraphNetwork
from fcgym_agents.networks.messages import CardGraph
from fcgym_agents.networks.settings import HIDDEN_RATIO


def _normalised(cards: Tensor) -> Tensor:
    return functional.layer_norm(cards, cards.shape[1:], eps=NORM_EPSILON).to(cards.dtype)


class _Block(nn.Module):
    """`x + out(relu(own(n) + heard(messages of n) + board(sum of n)))`, where n is x normalised."""

    def __init__(self, width: int, message_width: int) -> None:
        super().__init__()
        hidden = HIDDEN_RATIO * width
        self.message = nn.Linear(width, N_MESSAGES * message_width, bias=False)
        self.own = nn.Linear(width, hidden)
        self.heard = nn.Linear(N_MESSAGES * message_width, hidden, bias=False)
        self.board = nn.Linear(width, hidden, bias=False)
        self.out = nn.Linear(hidden, width, bias=False)
        nn.init.zeros_(self.out.weight)  # a deep stack then begins as the identity

    def forward(self, cards: Tensor, graph: CardGraph) -> Tensor:
        normal = _normalised(cards)
        heard = graph.exchange(self.message(normal))
        hidden = graph.spread(self.board(graph.pool(normal) * BOARD_SCALE))
        hidden.addmm_(normal, self.own.weight.T.to(hidden.dtype)).add_(self.own.bias)
        hidden.addmm_(heard, self.heard.weight.T.to(hidden.dtype))
        return cards.addmm(hidden.relu_(), self.out.weight.T)


class ResidualNetwork(GraphNetwork):
    """The graph network, with blocks that normalise their input and see the whole board."""

    _KIND = "residual"
    _LAYER = _Block

    def _pass_messages(self, cards: Tensor, graph: CardGraph) -> Tensor:
        return _normalised(super()._pass_messages(cards, graph))
