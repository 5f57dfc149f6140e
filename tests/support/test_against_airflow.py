"""The probes do on dag_support what they did on real Airflow, as `record.py` wrote it down."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize("generation", [2, 3])
def test_probes_agree_with_the_recording(generation, tmp_path):
    replay = [sys.executable, HERE / "replay.py", str(generation)]
    ours = json.loads(subprocess.run(replay, cwd=tmp_path, capture_output=True, check=True).stdout)
    real = json.loads((HERE / f"airflow{generation}.json").read_text())
    assert ours["states"] == real["states"]
    assert ours["notes"] == real["notes"]
