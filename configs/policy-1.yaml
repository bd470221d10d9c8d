# The shipped `policy`, stage 1.
threads: 1
network: {mixing_layers: 2}
validation: {every: 500000}
