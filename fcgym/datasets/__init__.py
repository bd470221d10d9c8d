"""What the solver knows of many deals, as files."""
