"""`python -m toolkiln`."""

from toolkiln.cli import main

if __name__ == "__main__":
    main()
