"""Facts about hearing that the node's features and the exact metrics share."""
