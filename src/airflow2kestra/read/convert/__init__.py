"""Turns what the stand-in recorded into the model."""
