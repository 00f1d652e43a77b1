"""The release, for the parts that report it."""

__version__ = "0.1.0"
