"""A broker, nodes and the hub on one machine."""
