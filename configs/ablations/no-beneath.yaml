# The defaults, without what a card knows of the cards beneath it.
network:
  hidden_features: [covers_lower, lowest_beneath, nearest_beneath, breaks_beneath,
    stuck_beneath]
