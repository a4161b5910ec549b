"""The hub: it stores a fleet's messages, and serves a page, an API and metrics."""
