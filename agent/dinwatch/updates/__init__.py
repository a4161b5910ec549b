"""Configuration and model updates that arrive over MQTT, and the way back from a bad one."""
