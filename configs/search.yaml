# The shipped `search`.
algorithm: dagger
start_from: runs/policy-3
steps: 800000
precision: bfloat16
network: {card_width: 96, mixing_layers: 8, move_width: 128}
optimiser: {learning_rate: 2.0e-3}
curriculum: {free_cells: [4, 4, 3, 2, 2, 1]}
teacher: {games: 512}
validation: {every: 800000, agent: search, deals: 32001-32300}
