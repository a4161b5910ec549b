"""A broker, a node and a subscriber on one machine."""
