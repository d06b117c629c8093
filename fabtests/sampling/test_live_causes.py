# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The kernel's samples and totals in real jobs. test_causes.py judges the analysis on written records."""

import os
import platform
import re

import harness
from diagnose.mpi_blocks import COMPUTING_PERIOD_NS
from sampling import profiling
from sampling.profiling import mark, run_workload
from sampling.test_accuracy import OPEN_MPI, had_cpus
import pytest

pytestmark = pytest.mark.alone

# It runs a command under a seccomp filter that kills the process for perf_event_open().
FORBID_PERF_EVENTS = """
import ctypes, os, struct, sys
number = int(sys.argv[1])
code = ctypes.create_string_buffer(struct.pack("HBBI" * 4, 0x20, 0, 0, 0, 0x15, 0, 1, number,
                                               6, 0, 0, 0x80000000, 6, 0, 0, 0x7fff0000))
prctl = ctypes.CDLL(None).prctl
assert not prctl(38, 1, 0, 0, 0) and not prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(code)), 0, 0)
os.execv(sys.argv[2], sys.argv[2:])
"""


def costs(report, *keys):
    """Returns the milliseconds of the causes by the given keys, the longest first."""
    sums = {}
    for cause in report["causes"]:
        key = tuple(cause[key] for key in keys)
        sums[key] = sums.get(key, 0) + cause["caused_ns"] / 1e6
    return sorted(sums.items(), key=lambda pair: -pair[1])


def about(ms, report):
    return pytest.approx(ms, abs=0.05 * report["ranks"][0]["profiled_ns"] / 1e6)


def skip_unless_sampled(report):
    if not had_cpus(report):
        pytest.skip("other work took the ranks' CPUs")
    if "To see the function" in str(report["findings"]):
        pytest.skip("this machine does not let a process sample itself")


def run(job, mpi, *arguments, **options):
    report, _ = run_workload(job, mpi, 2, *arguments, **options)
    skip_unless_sampled(report)
    return report


@pytest.mark.parametrize("mpi, shape", [("openmpi", "one-node"), ("mpich", "two-nodes")], indirect=["mpi"])
def test_the_slow_function_is_named_from_within_libm(job, mpi, shape):
    report = run(job, mpi, "slow-function", 60, shape=shape)
    assert costs(report, "rank", "function", "line")[0][0] == (1, "radiation", mark("workloads.c", "radiation"))
    assert costs(report, "rank")[0] == ((1,), about(600, report))


@OPEN_MPI
def test_a_late_rank_that_changes_is_found(job, mpi):
    report = run(job, mpi, "late-in-turn", 80)
    assert costs(report, "function", "in_turn")[0][0] == ("radiation", True)
    assert sorted(costs(report, "rank")) == [((0,), about(520, report)), ((1,), about(520, report))]


@OPEN_MPI
def test_all_of_a_long_stretch_is_sampled(job, mpi):
    report = run(job, mpi, "serial-start", 2)
    assert costs(report, "rank", "function")[0] == ((0, "radiation"), pytest.approx(1100, rel=0.2))


@OPEN_MPI
def test_a_long_run_is_interrupted_only_for_the_samples_that_are_kept(job, mpi):
    report, _ = profiling.run(job, mpi, 2, harness.need_program("strace"), "-ff", "-v", "-e", "trace=perf_event_open",
                              "-o", job.cwd / "calls", profiling.build(mpi, "workloads.c"), "slow-function", 800)
    skip_unless_sampled(report)
    periods = {int(period) for path in job.cwd.glob("calls.*")
               for period in re.findall(r"sample_period=(\d+)", path.read_text())}
    assert periods >= {COMPUTING_PERIOD_NS, 2 * COMPUTING_PERIOD_NS}
    assert costs(report, "rank", "function")[0] == ((1, "radiation"), pytest.approx(8000, rel=0.25))


@OPEN_MPI
@pytest.mark.parametrize("workload, steps, cause, ms", [("root-writes", 36, (0, "blocked", "root_writes"), 600),
                                                        ("slow-worker", 30, (1, "computing", "reduce"), 900)])
def test_a_thread_that_sleeps_is_blocked_unless_another_works(job, mpi, workload, steps, cause, ms):
    report = run(job, mpi, workload, steps)
    assert costs(report, "rank", "kind", "function")[0][0] == cause
    assert costs(report, "rank")[0][1] == about(ms, report)


@OPEN_MPI
def test_a_seccomp_filter_does_not_kill_the_job(job, mpi):
    number = {"x86_64": 298, "aarch64": 241}[platform.machine()]
    report, _ = profiling.run(job, mpi, 2, "/usr/bin/python3", "-c", FORBID_PERF_EVENTS, number,
                              profiling.build(mpi, "workloads.c"), "slow-function", 40)
    assert not any(cause["sampled"] for cause in report["causes"])
    assert "if seccomp allows" in str(report["findings"]) or not had_cpus(report)


@OPEN_MPI
def test_ranks_on_one_core_are_named_with_their_binding(job, mpi):
    cpu = min(os.sched_getaffinity(0))
    report, _ = profiling.run(job, mpi, 2, "taskset", "-c", cpu, profiling.build(mpi, "workloads.c"), "takes-turns", 200,
                              "cured")
    (finding,) = report.starved
    assert f"Its binding is CPU {cpu}, which ranks 0-1 share." in finding["text"]


@OPEN_MPI
def test_an_uneven_lammps_is_charged_as_its_own_timers_say(job, mpi):
    report, log = profiling.run(job, mpi, 2, harness.need_program("lmp"), "-log", "none", "-in",
                                profiling.HERE / "melt.lammps", "-var", "seconds", 2)
    if not had_cpus(report) or not report["causes"][0]["sampled"]:
        pytest.skip("the ranks lacked CPUs, or could not be sampled")
    least, _, most = next(map(float, line.split("|")[1:4]) for line in log.splitlines() if line.startswith("Pair "))
    assert costs(report, "rank", "function")[0] == (
        (0, "LAMMPS_NS::PairLJCut::compute"), pytest.approx(1000 * (most - least), rel=0.25))
