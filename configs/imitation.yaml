# Learns the moves of the solver's short solutions, with the smaller of our two networks.
algorithm: imitation
steps: 500000
network: {kind: cards, mixing_layers: 0}
optimiser: {weight_decay: 0}
validation: {every: 250000}
