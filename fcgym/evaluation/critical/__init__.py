"""One fixed test of an agent's judgement: positions in which some moves win and others lose."""
