"""Databases. Which driver a generic SQL operator needs depends on the type of its connection."""

DRIVERS = {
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
