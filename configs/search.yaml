# The shipped `search`.
algorithm: expert_iteration
steps: 2000000
threads: 1
practice_cells: [4, 4, 3]
network: {mixing_layers: 2}
optimiser: {learning_rate: 5.0e-3, weight_decay: 0.03}
teacher: {games: 512}
validation: {every: 500000, agent: search, deals: 32001-33000}
