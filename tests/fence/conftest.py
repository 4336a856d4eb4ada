import shutil

import pytest


@pytest.fixture(autouse=True)
def _needs_bubblewrap():
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
