"""Operators that need no provider."""
