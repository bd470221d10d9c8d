# Learns the moves of the solver's short solutions.
algorithm: imitation
steps: 500000
