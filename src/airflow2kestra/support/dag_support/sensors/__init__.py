"""Sensors that need no provider."""
