"""The Marian toolkit, run as a program."""
