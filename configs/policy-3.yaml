# The shipped `policy`, stage 3.
start_from: runs/policy-2
steps: 10000000
seed: 2
threads: 1
practice_cells: [4, 3]
network: {mixing_layers: 2}
optimiser: {learning_rate: 2.5e-3, weight_decay: 0.03, batch_size: 2048}
ppo:
  envs: 512
  gamma: 0.998
  gae_lambda: 0.85
  entropy_weight: 0.005
  final_entropy_weight: 0.001
  retry_lost: 0.3
validation: {every: 1000000, deals: 32001-36000}
