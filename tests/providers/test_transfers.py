"""Moving data between S3 and databases, SFTP and HTTP, with both ends real."""

import csv
import gzip
import json
from io import BytesIO
from pathlib import Path

import pytest

ROWS = "SELECT * FROM (VALUES (1, 'a', 10), (2, 'a', NULL), (3, 'é', 30)) t(id, kind, amount)"


@pytest.fixture
def stored(p, bucket):
    def read():
        hook = p.S3Hook()
        return {key: hook.get_key(key, bucket).get()["Body"].read() for key in hook.list_keys(bucket)}

    return read


@pytest.fixture
def export(p, postgres, bucket, stored):
    pytest.importorskip("pandas")

    def run(key, **more):
        p.execute(p.SqlToS3Operator, query=ROWS, sql_conn_id="postgres_default", s3_bucket=bucket, s3_key=key, **more)
        return stored()

    return run


def test_a_query_as_csv_keeps_the_index_and_whole_numbers(export):
    assert export("out") == {"out.csv": ",id,kind,amount\n0,1,a,10\n1,2,a,\n2,3,é,30\n".encode()}


def test_a_query_in_groups(export):
    files = export("out.csv", groupby_kwargs={"by": "kind"}, df_kwargs={"index": False, "compression": "gzip"})
    assert {key: gzip.decompress(data).count(b"\n") for key, data in files.items()} == {
        "out_a.csv.gz": 3,
        "out_é.csv.gz": 2,
    }


def test_a_query_in_parts(export):
    files = export("out", file_format="json", max_rows_per_file=2, df_kwargs={"orient": "records"})
    assert {key: [row["id"] for row in json.loads(data)] for key, data in files.items()} == {
        "out.json": [1, 2],
        "out_1.json": [3],
    }


def test_a_query_as_parquet(export):
    parquet = pytest.importorskip("pyarrow.parquet")
    table = parquet.read_table(BytesIO(export("out", file_format="parquet")["out.parquet"]))
    assert table.to_pydict() == {"id": [1, 2, 3], "kind": ["a", "a", "é"], "amount": [10, None, 30]}


def test_a_file_into_a_table(p, postgres, bucket):
    p.S3Hook().load_string('1,"tea, green"\n', "orders.csv", bucket)
    p.PostgresHook().run("CREATE TABLE orders (item text, id int)")
    source = {
        "s3_bucket": bucket,
        "s3_key": "orders.csv",
        "parser": lambda path: csv.reader(Path(path).read_text().splitlines()),
    }
    p.execute(p.S3ToSqlOperator, **source, sql_conn_id="postgres_default", table="orders", column_list=["id", "item"])
    assert p.PostgresHook().get_records("SELECT * FROM orders") == [("tea, green", 1)]


def test_sftp_both_ways(p, ssh, bucket, stored, tmp_path):
    (tmp_path / "a").write_bytes(b"\xff")
    p.execute(p.SFTPToS3Operator, sftp_path=str(tmp_path / "a"), s3_bucket=bucket, s3_key=f"s3://{bucket}/in/a")
    p.execute(
        p.SFTPToS3Operator, sftp_path=str(tmp_path / "none"), s3_bucket=bucket, s3_key="b", fail_on_file_not_exist=False
    )
    assert stored() == {"in/a": b"\xff"}
    p.execute(p.S3ToSFTPOperator, sftp_path=str(tmp_path / "back"), s3_bucket=bucket, s3_key="in/a")
    assert (tmp_path / "back").read_bytes() == b"\xff"
    with pytest.raises(FileNotFoundError):
        p.execute(p.S3ToSFTPOperator, sftp_path=str(tmp_path / "b"), s3_bucket=bucket, s3_key="b")


def test_an_answer_into_a_bucket(p, http, bucket, stored):
    p.execute(p.HttpToS3Operator, endpoint="orders", data={"day": "8"}, s3_key=f"s3://{bucket}/answer")
    answer = json.loads(stored()["answer"])
    assert (answer["method"], answer["query"]) == ("GET", {"day": "8"})
