"""The node's public surface. No threads, sockets or devices."""
