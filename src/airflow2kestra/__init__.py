"""Migrate Apache Airflow DAGs to Kestra flows."""

__version__ = "0.1.0"
