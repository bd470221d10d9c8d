algorithm: configs.policy_learner:AdvisedPQN
algorithm_args:
  advantage_learning: 0.6
steps: 56000000
seed: 0
start_from: null
threads: 1
device: auto
precision: float32
env:
  id: FreeCell-v0
  observation: cards
  deals: train
  solvable_only: 5000
  free_cells: 4
  ranks: 13
  take_back: false
  supermoves: true
  mask_repeats: true
  reward: progress
  max_episode_steps: 100
network:
  kind: residual
  args: {}
  card_width: 64
  mixing_layers: 16
  message_width: 8
  move_width: 128
  masked_features: []
  heads: {}
optimiser:
  kind: muon
  learning_rate: 0.0015
  final_learning_rate: 0.0
  weight_decay: 0.1
  batch_size: 512
ppo:
  envs: 256
  rollout_steps: 16
  epochs: 1
  gamma: 0.997
  gae_lambda: 0.6
  clip_range: 0.2
  value_weight: 4.0
  entropy_weight: 0.04
  final_entropy_weight: 0.01
  keep: 0.25
  retry_lost: 0.0
  rewind_lost: 0.5
  rewind_steps: 12
pqn:
  envs: 512
  rollout_steps: 8
  epochs: 1
  gamma: 0.99
  q_lambda: 0.5
  advantage_scale: 0.005
  temperature: 0.02
  final_temperature: 0.003
  keep: 0.5
curriculum:
  free_cells:
  - 4
  - 3
  - 3
  - 2
  - 2
  - 2
  - 1
  - 1
  ranks: []
  follow_win_rates: false
  stages: []
  sampler: null
  boards: []
  board_share: 1.0
teacher:
  games: 1024
  beam_width: 32
  verdict_weight: 1.0
validation:
  every: 2500000
  deals: hard-validation
  ranks: null
  agent: policy
  max_nodes: 100
