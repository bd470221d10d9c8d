# ppo.yaml, without the counts of stuck cards.
network:
  masked_features: [stuck_above, stuck_beneath, host_stuck]
