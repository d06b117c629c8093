# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Start-up: how long it took, which provider it chose, and why it may have left no record."""

import os
import re
import time

import harness
import pytest
from nic.machine import Machine
from setup.cases import CASES, RXM, finding, run_mpi

SECOND = 1e9


def test_time_is_counted_from_the_start_of_the_process(job):
    began = time.monotonic()
    job.run(CASES, "starts_late", RXM, 3)
    whole = time.monotonic() - began
    report = job.report()
    (startup,) = report["startup"]
    assert 3 * SECOND <= startup["program_ns"] <= startup["ns"] <= startup["lifetime_ns"] <= (whole + 0.02) * SECOND
    assert startup["ns"] == startup["program_ns"] + startup["providers_ns"] + startup["endpoint_ns"]
    assert "before libfabric loaded" in report.slow_start[0]["evidence"]
    summary = re.search(r"libfabric 1.17, ([\d.]+) s with ([\d.]+) s of start-up", job.fiscope("report", job.dir).stdout)
    assert float(summary[1]) >= float(summary[2]) >= 3


def test_the_rank_that_is_late_for_mpi_init_is_named(job):
    run_mpi(job, "mpich", "two-nodes", "late")
    report = job.report()
    early, late = report["startup"]
    assert late["program_ns"] >= 3 * SECOND and early["mpi_ns"] > early["program_ns"]
    assert report.slow_start[0]["ranks"] == [1, 0] and "before it called MPI_Init" in report.slow_start[0]["text"]


def test_sockets_is_always_slow(job):
    job.run(CASES, "healthy", "sockets")
    assert finding(job.report(), "slow-provider")["next_step"] == "Set FI_PROVIDER=tcp."


def add_efa(machine):
    os.symlink("../../drivers/efa", machine.add("rdmap0s6", link=None).root / "class/infiniband/rdmap0s6/device/driver")


@pytest.mark.parametrize("add, device, better", [
    (lambda machine: machine.add("mlx5_0").add("mlx5_1", gbps=200), "mlx5_1 active at 200 Gb/s", "verbs"),
    (lambda machine: machine.add_cxi("cxi0", "hsn0"), "cxi0", "cxi"), (add_efa, "rdmap0s6", "efa"),
    (lambda machine: machine.add("mlx5_0", state="down").add("rxe0", netdev="eth0", soft=True), None, None)],
    ids=["verbs", "cxi", "efa", "none"])
def test_tcp_beside_a_fast_nic(job, add, device, better):
    machine = Machine(job.cwd / "sys")
    add(machine)
    job.run(*machine.inside(), CASES, "healthy", RXM, FI_PROVIDER=RXM)
    report = job.report()
    assert report.finding_ids() == ["slow-provider"] * bool(better)
    if better:
        found = report["findings"][0]
        assert device in found["evidence"] and f"set FI_PROVIDER={better}." in found["next_step"]


def test_a_killed_run_leaves_no_start_log(job):
    path = job.fiscope("run", "--", "sh", "-c", 'echo "$FISCOPE_START_LOG"; kill -KILL $PPID', status=-9).stdout
    assert path.strip() and not os.path.exists(path.strip())


def test_only_the_start_log_is_written_to(job):
    """On another host, its path may be that of another file."""
    (job.cwd / "other").touch()
    job.run(CASES, "healthy", "nonesuch", status=1, FISCOPE_START_LOG=job.cwd / "other")
    assert (job.cwd / "other").read_text() == ""


def explanation(job, *command, **options):
    text = job.fiscope("run", "--", *command, **options).stderr
    assert "bypasses" not in text and "shared memory" not in text
    return text


@pytest.mark.sanitized
@pytest.mark.parametrize("version", [harness.LIBFABRICS[0], harness.LIBFABRICS[-1]])
def test_a_provider_that_does_not_exist(job, version):
    text = explanation(job, CASES, "healthy", "nonesuch", status=1, libfabric=version)
    assert "cases started libfabric, but opened no fabric" in text and "no provider matched" in text
    assert re.search(r"the providers of .* on this host: .*\bshm\b", text)
    assert "MPI" not in text and "lnx:" not in text


def test_a_provider_that_fi_provider_hides(job):
    text = explanation(job, CASES, "healthy", "shm", status=1, FI_PROVIDER="nonesuch")
    assert "no provider matches FI_PROVIDER=nonesuch" in text and re.search(r"this host: .*\bshm\b", text)


def test_a_provider_that_declines_is_quoted(job):
    text = explanation(job, CASES, "healthy", "usnic", status=1, libfabric="2.6")
    assert "had warned: core: fi_getinfo: provider usnic returned" in text and "had warned: usnic: " in text


def test_a_program_that_never_started_libfabric(job):
    assert "no process called MPI_Init or opened" in explanation(job, "true")
    assert "ended with status 1" in explanation(job, "false", status=1)
