"""HTTP, on requests."""
