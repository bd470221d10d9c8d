# The shipped `policy`, stage 1 of 2.
steps: 6000000
threads: 1
practice_cells: [4, 4, 3]
network: {mixing_layers: 2}
optimiser: {learning_rate: 5.0e-3, final_learning_rate: 1.5e-3, weight_decay: 0.03, batch_size: 1024}
ppo:
  gamma: 0.998
  entropy_weight: 0.01
  final_entropy_weight: 0.003
  skip_easy: 0.75
  retry_lost: 0.3
validation: {every: 500000, deals: 32001-35000}
