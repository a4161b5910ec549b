"""Indicators over time. The node, the hub and the report all use these."""
