"""Synthetic sound, for training and for the demo. Everything follows from the generator passed in."""
