# The shipped `policy`, stage 4: larger batches again, and a gentler start.
start_from: runs/policy-3
steps: 12000000
seed: 3
threads: 1
practice_cells: [4, 3]
network: {mixing_layers: 2}
optimiser: {learning_rate: 1.5e-3, weight_decay: 0.02, batch_size: 4096}
ppo:
  envs: 512
  rollout_steps: 64
  gamma: 0.998
  gae_lambda: 0.85
  entropy_weight: 0.003
  final_entropy_weight: 0.001
  retry_lost: 0.4
validation: {every: 1500000, deals: 32001-44000}
