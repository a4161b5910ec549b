"""Tools around the nodes: the fleet, the hub, reports and the demo."""
