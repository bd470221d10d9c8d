"""What runs store and how it is read back: weights, their history, and the names of users' code."""
