"""Hooks that need no driver."""
