import json

import pytest

FLOW = """\
id: etl
namespace: shop
tasks:
  - id: both
    type: io.kestra.plugin.core.flow.Parallel
    tasks:
      # Reads the orders.
      - id: extract
        type: io.kestra.plugin.scripts.python.Commands
        containerImage: python:3.11
        namespaceFiles: {enabled: true, include: [scripts/extract.py]}
        outputFiles: [rows.json]
        commands: [python scripts/extract.py]
  - id: load
    type: io.kestra.plugin.scripts.shell.Commands
    inputFiles:
      rows.json: "{{ outputs.extract.outputFiles['rows.json'] }}"
    commands: [cat rows.json]
"""
TYPE = "        type: io.kestra.plugin.scripts.python.Commands\n"
IMAGE = "        containerImage: python:3.11\n"


@pytest.fixture
def check(tmp_path, cli):
    def run(flow, *options, script="print(1)\n"):
        (tmp_path / "scripts").mkdir(exist_ok=True)
        (tmp_path / "scripts/extract.py").write_text(script)
        (tmp_path / "flow.yaml").write_bytes(flow if isinstance(flow, bytes) else flow.encode())
        return cli("check", tmp_path / "flow.yaml", *options)[:2]

    return run


@pytest.mark.parametrize("content", [FLOW, FLOW.encode("utf-8-sig"), FLOW.replace("\n", "\r\n")])
def test_a_good_flow_passes(check, content):
    assert check(content)[0] == 0


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        (TYPE + IMAGE, IMAGE + TYPE, 8, "type"),
        (TYPE, "\n" + TYPE, 8, "blank"),
        (IMAGE, IMAGE * 2, 11, "twice"),
        (IMAGE, "", 8, "containerImage"),
        ("python.Commands", "python.Comands", 9, "Commands"),
        ("outputFiles: [rows.json]", "outputFile: [rows.json]", 12, "outputFiles"),
        ("cat rows.json", "'echo ${#x}'", 18, "{#"),
        ("outputs.extract.", "outputs.extrct.", 17, "extract"),
        ("[python scripts/extract.py]", "['python scripts/extract.py {{ outputs.load.exitCode }}']", 13, "load"),
        ("outputFiles['rows.json']", "outputFiles['row.json']", 17, "does not output row.json"),
        ("python scripts/extract.py", "python scripts/other.py", 13, "other.py"),
        ("cat rows.json", "'psql postgres://etl:hunter22@db/shop'", 18, "secret("),
        ("id: load", "id: extract", 14, "extract"),
        ("namespace: shop", "namespace: [shop", 3, "YAML"),
    ],
)
def test_a_fault_has_its_file_line_and_remedy(check, old, new, line, words):
    status, text = check(FLOW.replace(old, new))
    near = [row for row in text.splitlines() if any(f"flow.yaml:{at}:" in row for at in range(line - 1, line + 3))]
    assert status == 1 and any(words in row for row in near) and "hunter22" not in text, text


def test_a_script_that_imports_airflow(check):
    status, text = check(FLOW, script="import os\nfrom airflow.models import Variable\n")
    assert status == 1 and "extract.py:2" in text


def test_fix_mends_the_format_and_keeps_comments(check, tmp_path):
    assert check(FLOW.replace(TYPE + IMAGE, "\n" + IMAGE + TYPE), "--fix")[0] == 0
    assert (tmp_path / "flow.yaml").read_text().replace("\n\n", "\n") == FLOW


def test_json(check):
    assert "missing-output" in json.dumps(json.loads(check(FLOW.replace("['rows", "['other"), "--json")[1]))


def test_the_schema_of_a_type_is_short_and_needs_no_network(cli, tmp_path):
    status, text, _ = cli("schema", "--offline", "io.kestra.plugin.scripts.python.Commands")
    assert status == 0 and "namespaceFiles" in text and len(text) < 4500
