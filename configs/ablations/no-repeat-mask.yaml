# ppo.yaml, with moves into earlier positions allowed.
env: {mask_repeats: false}
