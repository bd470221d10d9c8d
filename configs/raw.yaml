# The shipped `raw`. It reads only the raw observation, and learns from a policy that reads `cards`.
algorithm: distillation
algorithm_args: {teacher: policy, games: 256}
steps: 2000000
precision: bfloat16
env: {id: FreeCell-Raw-v0, max_episode_steps: 100}
network: {kind: residual, card_width: 48, mixing_layers: 10, move_width: 128}
optimiser: {learning_rate: 3.0e-3, batch_size: 512}
curriculum: {ranks: [], follow_win_rates: false}
validation: {every: 2000000, deals: 32001-34000, agent: sample}
