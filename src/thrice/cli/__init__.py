"""The command line: one module per command, which parses its arguments, calls the library and prints the result."""

from thrice.cli._main import main

__all__ = ["main"]
