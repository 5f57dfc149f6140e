"""What can be known of pandas objects by reading the code."""

import ast

READERS = {
    "DataFrame",
    "read_csv",
    "read_json",
    "read_parquet",
    "read_excel",
    "read_sql",
    "read_sql_query",
    "json_normalize",
}
# Methods that give a DataFrame when called on one.
KEEP_FRAME = set(
    """assign astype copy drop drop_duplicates dropna fillna head join merge nlargest nsmallest pivot pivot_table query
    rename replace reset_index round sample set_index sort_index sort_values tail""".split()  # noqa: SIM905
)
# What makes only numbers, text, booleans and missing values out of the same.
KEEP_PLAIN = (KEEP_FRAME - {"pivot", "pivot_table"}) | set(
    """abs agg aggregate clip count cumsum groupby iloc isin isna loc lower max mean median min notna nunique rank size
    std str strip sum to_frame upper value_counts""".split()  # noqa: SIM905
)
# Words near which a frame may come to hold dates, intervals, arrays or other objects.
UNPLAIN = set(
    """Decimal Timedelta Timestamp apply applymap cut date date_range datetime map now parse_dates pipe qcut
    set to_datetime to_period to_timedelta today transform tuple unique utcnow""".split()  # noqa: SIM905
)


def may_hold_objects(nodes: list[ast.AST]) -> bool:
    """Whether anything in a function may put a value that JSON lacks into a frame."""
    for node in nodes:
        word = getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "arg", None)
        if isinstance(node, ast.keyword) and word not in ("parse_dates", "converters"):
            continue
        if word in UNPLAIN or word == "converters":
            return True
        if isinstance(node, ast.Constant) and str(node.value).startswith(
            ("datetime64", "timedelta64", "unique", "ohlc")
        ):
            return True
    return False
