"""Slack, on its own SDK."""
