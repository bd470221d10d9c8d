"""The same as `fcgym train`."""

import sys

from fcgym.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
