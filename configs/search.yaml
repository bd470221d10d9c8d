# The shipped `search`.
algorithm: dagger
start_from: policy
steps: 800000
precision: bfloat16
optimiser: {learning_rate: 1.0e-3}
curriculum: {free_cells: [4, 4, 3, 2, 2, 1]}
teacher: {games: 512}
validation: {every: 800000, agent: search, deals: 32001-32300}
