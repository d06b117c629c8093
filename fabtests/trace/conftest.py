# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parent))
pytest.register_assert_rewrite("tracing")

import tracing  # noqa: E402


@pytest.fixture
def user():
    """Not in tmp_path, which is root's alone and too long for the name of a socket."""
    user = tracing.User(Path(tempfile.mkdtemp(prefix="fiscope.", dir="/tmp")))
    yield user
    user.end_leftovers()
    shutil.rmtree(user.cwd)
