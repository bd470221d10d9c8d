# The shipped `policy`, stage 2: larger batches, and more of the games that it loses.
start_from: runs/policy-1
steps: 1500000
seed: 1
threads: 1
practice_cells: [4, 4, 3]
network: {mixing_layers: 2}
optimiser: {learning_rate: 2.5e-3, weight_decay: 0.03, batch_size: 2048}
ppo:
  envs: 512
  entropy_weight: 0.005
  final_entropy_weight: 0.002
  gae_lambda: 0.85
  retry_lost: 0.3
validation: {every: 750000, deals: 32001-36000}
