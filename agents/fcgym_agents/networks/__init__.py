"""The protocol of a network, and ours. docs/network.md describes them."""
