"""Build a machine translation system and tune it on the references you choose."""

__version__ = "0.1.0"
