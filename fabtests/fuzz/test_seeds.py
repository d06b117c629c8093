# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""A seed that the reader refuses would keep the fuzzer from ever reaching the reports."""

import gzip

import pytest
from fuzz.seeds import shorten
from harness import TOP


@pytest.mark.parametrize("path", sorted(TOP.glob("fabtests/formats/*/*.fsr.gz")),
                         ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_seed_is_a_valid_record(job, path):
    (job.cwd / "seed.fsr").write_bytes(shorten(gzip.decompress(path.read_bytes())))
    assert "damaged" not in job.fiscope("report", job.cwd).stderr
