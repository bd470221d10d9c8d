# What `fcgym train` does when it is given no config.
steps: 1200000
threads: 1
network: {kind: graph, mixing_layers: 2}
optimiser: {batch_size: 256}
ppo: {keep: 0.25, rewind_lost: 0.5}
validation: {every: 400000}
