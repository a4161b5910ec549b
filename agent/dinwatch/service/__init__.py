"""The daemon, and what it needs from the machine that it runs on."""
