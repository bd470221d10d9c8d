# The defaults, without the counts of stuck cards.
network:
  hidden_features: [stuck_above, stuck_beneath, host_stuck]
