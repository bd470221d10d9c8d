# The defaults, without what a card knows of its hosts, guests and suit.
network:
  hidden_features: [host_stuck, host_exposure, other_host_exposure, hosts_in_cells,
    guest_exposure, other_guest_exposure, guests_in_cells, previous_exposure, following_exposure]
