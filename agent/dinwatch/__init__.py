"""The dinwatch node: sound in, readings out."""

__version__ = "0.1.0"
