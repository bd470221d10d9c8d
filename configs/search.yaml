# The shipped `search`.
algorithm: dagger
start_from: runs/policy-2
steps: 700000
threads: 1
precision: bfloat16
network: {kind: graph, card_width: 64, mixing_layers: 4, move_width: 128}
optimiser: {learning_rate: 3.0e-3, weight_decay: 0.03}
curriculum: {free_cells: [4, 4, 3]}
teacher: {games: 512}
validation: {every: 700000, agent: search, deals: 32001-33000}
