"""What surrounds a DAG file while it runs in the child process: imports, settings, the clock, files and guards."""
