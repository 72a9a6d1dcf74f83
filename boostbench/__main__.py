"""`python -m boostbench` is the `boostbench` command."""

from boostbench.cli import main

if __name__ == "__main__":
    main()
