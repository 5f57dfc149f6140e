"""The `migrate` and `assess` pipeline."""
