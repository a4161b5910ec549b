"""Reports from the hub's database or a file of readings. Stored levels are never altered."""
