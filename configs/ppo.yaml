# Plain PPO with the card network: every key at its default. docs/training.md lists them.
algorithm: ppo
steps: 1000000
