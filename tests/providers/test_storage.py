"""ObjectStoragePath, on local disk and on SeaweedFS."""

import pytest

KEYS = ["in/a.csv", "in/b.json", "in/deep/c.csv"]


@pytest.fixture
def local(p, tmp_path):
    pytest.importorskip("fsspec")
    return p.ObjectStoragePath(f"file://{tmp_path}")


@pytest.fixture
def remote(p, bucket):
    pytest.importorskip("s3fs")
    return p.ObjectStoragePath(f"s3://aws_default@{bucket}/")


def filled(base):
    if base.protocol == "file":
        (base / "in/deep").mkdir(parents=True)
    for key in KEYS:
        (base / key).write_text(f"茶 {key}\n", encoding="utf-8")
    return base


@pytest.fixture(params=["local", "remote"])
def base(request):
    return filled(request.getfixturevalue(request.param))


def files(base):
    return sorted(path.path.removeprefix(base.path).strip("/") for path in base.rglob("*") if path.is_file())


def test_the_parts_of_a_path(p):
    pytest.importorskip("fsspec")
    path = p.ObjectStoragePath("s3://lake/raw/", conn_id="aws") / "2026" / "day.tar.gz"
    assert (str(path), path.path) == ("s3://aws@lake/raw/2026/day.tar.gz", "lake/raw/2026/day.tar.gz")
    plain = p.ObjectStoragePath("s3://lake/raw//a/")
    assert (plain.bucket, plain.key, plain.namespace) == ("lake", "raw//a", "s3://lake")
    assert (plain / "/b").key == "raw//a//b"
    assert (path.name, path.stem, path.suffix, path.parent.name) == ("day.tar.gz", "day.tar", ".gz", "2026")
    assert str(path.with_suffix(".xz").with_name("other.csv")) == "s3://aws@lake/raw/2026/other.csv"
    assert path == p.ObjectStoragePath(str(path)) != plain
    assert p.ObjectStoragePath.deserialize(path.serialize(), 1) == path


def test_reading_and_listing(base):
    file = base / "in" / "a.csv"
    assert (file.read_text("utf-8"), file.read_block(4, 2)) == ("茶 in/a.csv\n", b"in")
    assert file.size() == file.stat().st_size == 13
    assert [file.exists(), file.is_file(), file.is_dir(), file.parent.is_dir()] == [True, True, False, True]
    assert sorted(path.name for path in file.parent.iterdir()) == ["a.csv", "b.json", "deep"]
    assert (list(base.glob("in/*.csv")), files(base)) == ([file], KEYS)
    with pytest.raises(FileNotFoundError):
        (base / "absent").read_bytes()


def test_making_moving_and_removing(base):
    (base / "empty").touch()
    (base / "in/a.csv").copy(base / "copied")
    (base / "in/b.json").move(base / "moved")
    (base / "in/a.csv").unlink()
    (base / "in/a.csv").unlink(missing_ok=True)
    (base / "in/deep").rmdir()
    base.mkdir(exist_ok=True)
    assert files(base) == ["copied", "empty", "moved"]
    with pytest.raises(FileNotFoundError):
        (base / "in/a.csv").unlink()


def test_copies_between_stores(p, local, remote, connect, bucket):
    (filled(local) / "in/a.csv").copy(remote / "up.csv")
    (remote / "up.csv").copy(local / "down.csv")
    assert (local / "down.csv").read_bytes() == (local / "in/a.csv").read_bytes()
    known = p.S3Hook().get_connection("aws_default")
    connect("aws_other", "aws", login=known.login, password=known.password, extra=known.extra_dejson)
    other = p.ObjectStoragePath(f"s3://aws_other@{bucket}/")
    (other / "tree/first").touch()
    (filled(remote) / "in").copy(other / "tree", recursive=True)
    assert files(other / "tree") == ["first", *KEYS]
