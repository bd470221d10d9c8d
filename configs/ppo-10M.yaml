# The benchmark's baseline for `10M`. A longer run pays for more layers and larger batches.
network: {mixing_layers: 4}
optimiser: {learning_rate: 4.0e-3, batch_size: 512}
validation: {every: 500000}
