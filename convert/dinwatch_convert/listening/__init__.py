"""Listening tests: choosing stimuli, asking listeners, and screening their ratings."""
