# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Runs the cmocka programs of this folder."""

from pathlib import Path

import pytest
from harness import program

pytestmark = pytest.mark.sanitized
NAMES = sorted(source.stem for source in Path(__file__).parent.glob("*.c"))


@pytest.mark.parametrize("name", NAMES)
def test_unit(job, name):
    assert "PASSED" in job.run(program(f"unit/{name}"), hook=None).stderr
