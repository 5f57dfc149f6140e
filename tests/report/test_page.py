"""The page, as headless Chromium builds it."""

import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync", *["--no-sandbox"] * (os.geteuid() == 0)]
MARKUP = "</script><img src=x onerror=\"document.title='broken'\">"
DAGS = f"""
    from airflow.providers.acme.operators.mainframe import MainframeOperator

    with DAG("nightly", schedule="0 6 * * *", start_date=START, catchup=False):
        # {MARKUP}
        BashOperator(task_id="say", bash_command={f"echo {MARKUP}"!r}) >> MainframeOperator(task_id="job")

    for number in range(999):
        with DAG(f"feed_{{number}}", schedule=None):
            BashOperator(task_id="load", bash_command="true")
"""


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_views_of_a_thousand_dags(migrated, tmp_path):
    page = migrated(DAGS).folder / "report.html"

    def shown(view):
        command = [CHROMIUM, *FLAGS, f"--user-data-dir={tmp_path}/profile", "--dump-dom", f"{page.as_uri()}#{view}"]
        dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
        assert "<title>broken" not in dom
        return re.search(r"(?s)<main.*?</main>", dom)[0]

    assert "1,000 DAGs" in (overview := shown("overview")) and "MainframeOperator" in overview
    assert set(re.findall(r">(feed_\d+)<", shown("dags?q=feed_998"))) == {"feed_998"}
    dag = shown("dag?id=nightly")
    assert "<svg" in dag and "06:00" in dag and "&lt;img src=x" in dag and "<img" not in dag
    assert "deploy . --wave 1" in shown("waves")


def test_assess_writes_the_report_and_no_flow(migrated, cli, tmp_path):
    migrated(DAGS.replace("999", "2"))
    assert cli("assess", tmp_path / "dags", "-o", tmp_path / "report")[0] == 0
    assert sorted(path.name for path in (tmp_path / "report").iterdir()) == ["report.html", "report.md"]
    assert "MainframeOperator" in (tmp_path / "report/report.md").read_text()
