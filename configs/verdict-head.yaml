# The benchmark's baseline for `1M-solver`. Run it from the repository's root.
algorithm: configs.verdict_head:WithVerdicts
network: {heads: {win: 1}}
