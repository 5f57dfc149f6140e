import os

import pytest

from tests.acceptance import cases

pytestmark = pytest.mark.skipif(not os.environ.get("KESTRACTL_HOST"), reason="KESTRACTL_HOST names no Kestra server")


@pytest.mark.parametrize("case", cases.find(), ids=lambda case: case.name)
def test_the_flow_does_on_kestra_what_the_dag_did_on_airflow(case, tmp_path):
    (result,) = cases.run([case], tmp_path, jobs=1)
    if result.skipped:
        pytest.skip(result.skipped)
    assert not result.differences, str(result)
