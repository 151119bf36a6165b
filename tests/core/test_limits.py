import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
def test_input_far_past_each_limit_is_refused_under_a_cap_on_memory_and_time(connect, urls, tmp_path):
    db = connect({"city": "category"})
    db.index({"id": "u1", "city": "Oslo"})
    command = [sys.executable, Path(__file__).with_name("past_limits.py"), tmp_path, *urls[:2]]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    refusals = finished.stdout.splitlines()
    assert len(refusals) == 14
    assert [line for line in refusals if "limit" not in line or len(line) > 300] == []
    assert (list(db.ids()), len(db.spec.fields), db.lists) == (["u1"], 1, ())
