# The defaults, with moves into earlier positions allowed.
env: {mask_repeats: false}
