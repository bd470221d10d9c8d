# The shipped `policy`, from random weights. Run it from the repository's root.
algorithm: configs.policy_learner:AdvisedPQN
algorithm_args: {advantage_learning: 0.6}
steps: 56000000
env: {max_episode_steps: 100, solvable_only: 5000}
network: {kind: residual, card_width: 64, mixing_layers: 16, move_width: 128}
optimiser: {learning_rate: 1.5e-3, weight_decay: 0.1, batch_size: 512}
pqn: {envs: 512, rollout_steps: 8, q_lambda: 0.5, advantage_scale: 0.005}
curriculum: {free_cells: [4, 3, 3, 2, 2, 2, 1, 1]}
# It soon wins nearly all ordinary deals, so hard ones show its progress.
validation: {every: 2500000, deals: hard-validation}
