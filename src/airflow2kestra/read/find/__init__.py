"""Finds DAG files, and what their project says about them."""
