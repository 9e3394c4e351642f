import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def command():
    """Runs `sonoedge ...` as a user would."""

    def run(*arguments, cwd=None):
        line = [sys.executable, "-m", "sonoedge", *map(str, arguments)]
        return subprocess.run(line, capture_output=True, text=True, cwd=cwd, env={**os.environ, "COLUMNS": "120"})

    return run


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SONOEDGE_DATA"):
        pytest.skip("SONOEDGE_DATA is not set; see docs/development.md")
    return Path(os.environ["SONOEDGE_DATA"])
