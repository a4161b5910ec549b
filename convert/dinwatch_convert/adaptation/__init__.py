"""Adapting the rating to a jury, while the physical outputs stay as they are."""
