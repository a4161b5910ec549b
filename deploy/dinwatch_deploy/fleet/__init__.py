"""One YAML file for a whole fleet: rendering, credentials, installing, updating and watching it."""
