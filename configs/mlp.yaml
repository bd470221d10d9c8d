# SB3's stock MlpPolicy, on the same games and steps as ppo.yaml.
network: {kind: mlp}
optimiser: {kind: adam, learning_rate: 1.0e-3}
ppo: {epochs: 2}
