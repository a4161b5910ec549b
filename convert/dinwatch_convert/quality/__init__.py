"""Whether a recording chain has degraded: against a reference, and without one."""
