# ppo.yaml, without the features that sum up the cards beneath a card. The network still reads
# those cards' own rows, unless card_beneath is masked too.
network:
  masked_features: [covers_lower, lowest_beneath, nearest_beneath, breaks_beneath,
    stuck_beneath]
