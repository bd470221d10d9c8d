# The shipped `raw`. It reads only the raw observation, and learns from a policy that reads `cards`.
algorithm: distillation
algorithm_args: {teacher: runs/policy-2, games: 256}
steps: 500000
precision: bfloat16
env: {id: FreeCell-Raw-v0, max_episode_steps: 100}
network: {card_width: 64, mixing_layers: 6, move_width: 128}
optimiser: {learning_rate: 4.0e-3, batch_size: 512}
curriculum: {ranks: [], follow_win_rates: false}
validation: {every: 500000, deals: 32001-32500, agent: sample}
