"""Databases. Which driver a generic SQL operator needs depends on the type of its connection."""

DRIVERS = {
    "hiveserver2": "pyhive[hive-pure-sasl]",
    "mssql": "pymssql",
    "mysql": "pymysql[rsa]",
    "odbc": "pyodbc",
    "oracle": "oracledb",
    "postgres": "psycopg2-binary",
    "presto": "presto-python-client",
    "redshift": "redshift-connector",
    "snowflake": "snowflake-connector-python",
    "trino": "trino",
}

# The types to prepare for where a connection's is not known.
USUAL = ("postgres", "mysql", "sqlite")
