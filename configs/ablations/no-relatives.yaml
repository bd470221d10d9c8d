# ppo.yaml, without the features that sum up a card's hosts, guests and suit. The network still
# reads the row of a move's own host.
network:
  masked_features: [host_stuck, host_exposure, other_host_exposure, hosts_in_cells,
    guest_exposure, other_guest_exposure, guests_in_cells, previous_exposure, following_exposure]
