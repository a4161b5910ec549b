"""A cabin, seat by seat."""
