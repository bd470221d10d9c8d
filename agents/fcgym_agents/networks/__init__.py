"""The interface of a network, and fcgym's own networks. docs/network.md describes them."""
