"""Labelled clips, made from a folder of recordings and synthetic sound."""
