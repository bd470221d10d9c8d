"""`python -m fcgym`."""

from fcgym.cli.main import main

if __name__ == "__main__":
    main()
