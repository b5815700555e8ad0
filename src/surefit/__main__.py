"""`python -m surefit` is the `surefit` command."""

from surefit.cli.main import main

if __name__ == "__main__":
    main(prog_name="surefit")
