# Stable-Baselines3's stock MlpPolicy, which MaskablePPO trains.
steps: 1000000
network: {kind: mlp}
validation: {every: 250000}
