# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The core and perf in a process that has no libfabric, or gets one late."""

import re
import struct
import subprocess

import pytest
from harness import HOOK_DIR, LIBFABRICS, PREFIX, need_program, program

PERF = PREFIX / "lib/fiscope/perf.so"


def numbers(out):
    return {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", out)}


@pytest.mark.parametrize("library", [PERF, PREFIX / "lib/libfiscope.so"], ids=lambda path: path.name)
def test_nothing_of_libfabric_is_imported(library):
    listing = subprocess.run([need_program("readelf"), "-dsW", library], check=True,
                             capture_output=True, text=True).stdout
    assert "libc.so" in listing and not re.search(r"NEEDED.*libfabric|UND fi_", listing)


@pytest.mark.sanitized
def test_a_process_without_libfabric_has_a_record(job):
    assert numbers(job.run(program("core/holder"), PERF).stdout)["libfabric"] == 0
    assert len(job.report()["ranks"]) == 1


@pytest.mark.parametrize("libfabric", LIBFABRICS)
@pytest.mark.parametrize("hooks", ["perf;subscriber", "subscriber;perf"])
def test_libfabric_and_other_hooks_may_come_later(job, hooks, libfabric):
    seen = numbers(job.run(
        program("core/holder"), PERF, program("core/.libs/traffic.so"), "shm", 5000, 24, "tsend,tinject,write",
        hook=hooks, libfabric=libfabric, FI_PROVIDER_PATH=f"{HOOK_DIR}:{program('core/.libs')}").stdout)
    report = job.report()
    assert seen["libfabric"] == 0 and seen["posted"] == 5000
    assert (seen["transfers"], seen["length"]) == (15000, 15000 * 24)
    assert seen["refused"] == sum(op["eagain"] for op in report.transfers().values())
    assert seen["registrations"] == report.op("fi_mr_reg")["count"] > 0
    (record,) = job.dir.glob("*.fsr")
    assert "{1}.{0}".format(*struct.unpack_from("HH", record.read_bytes(), 12)) == libfabric
