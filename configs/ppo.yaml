# The defaults: MaskablePPO with the card network. docs/training.md lists all keys.
algorithm: ppo
steps: 1000000
