"""The same as `fcgym evaluate`."""

import sys

from fcgym.cli.main import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
