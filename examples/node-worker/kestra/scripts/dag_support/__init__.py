"""What migrated tasks use in place of Airflow: the same names, on the standard library and each hook's own driver."""
