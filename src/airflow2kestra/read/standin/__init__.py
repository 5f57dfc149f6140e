"""The recording stand-in for the `airflow` package."""
