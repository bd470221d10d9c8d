# sb3-contrib's MaskablePPO with our network, and with settings as they are usual for PPO.
algorithm: maskable_ppo
steps: 1000000
optimiser: {weight_decay: 0, batch_size: 512}
ppo:
  rollout_steps: 32
  gae_lambda: 0.9
  value_weight: 0.5
  entropy_weight: 0.01
  final_entropy_weight: 0
  rewind_lost: 0
validation: {every: 250000}
