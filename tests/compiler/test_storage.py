import subprocess
import sys

import pytest

IMPORT = "from airflow.io.path import ObjectStoragePath\n"


def handed_on(migrated, url):
    return migrated(f"""{IMPORT}
BASE = ObjectStoragePath({url!r})
with DAG("d", schedule=None):
    @task
    def write():
        path = BASE / "a.txt"
        path.write_text("rows")
        return path

    @task
    def read(path):
        print(path.read_text())

    read(write())
    task(lambda: 1, task_id="other")()
""")


def test_a_task_that_is_handed_a_path_gets_its_driver_and_connection(migrated):
    result = handed_on(migrated, "s3://lake_aws@lake/raw")
    for name in ("write", "read"):
        assert result.task(name)["dependencies"] == ["boto3", "fsspec", "s3fs"]
        assert "secret('CONN_LAKE_AWS')" in result.task(name)["inputFiles"]["kestra/connections.json"]
    assert "dependencies" not in result.task("other")
    assert list(result.findings()) == ["object-storage"]


def test_a_local_path_stays_on_its_host_and_reaches_the_next_script(migrated, tmp_path):
    pytest.importorskip("fsspec")
    result = handed_on(migrated, f"file://{tmp_path}")
    assert ["taskRunner" in result.task(name) for name in ("write", "read", "other")] == [True, True, False]
    for name in ("write", "read"):
        done = subprocess.run([sys.executable, f"scripts/{name}.py"], cwd=result.folder, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("rows\n", "")


@pytest.mark.parametrize(
    ("code", "grade", "words"),
    [
        ("ObjectStoragePath('abfs://box/a').exists()", "manual", "abfs://"),
        ("(ObjectStoragePath('s3://lake') / 'a').storage_options", "manual", "storage_options"),
        ("ObjectStoragePath('s3://lake').samefile(None)", "manual", "samefile"),
        ("ObjectStoragePath('file://include/a').exists()", "review", "relative"),
        ("ObjectStoragePath(input()).exists()", "review", "only at run time"),
    ],
)
def test_what_differs_is_said(migrated, code, grade, words):
    result = migrated(f"{IMPORT}with DAG('d', schedule=None):\n    task(lambda: {code}, task_id='t')()")
    assert (result.entry()["grade"], words in " ".join(result.findings().values())) == (grade, True)
