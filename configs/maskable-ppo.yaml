# sb3-contrib's MaskablePPO, with our network as its policy.
algorithm: maskable_ppo
network: {kind: graph, mixing_layers: 2}
