"""Tools around the nodes: the demo."""
