# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The providers' warnings are kept, and the job's own logging does not change."""

import re
import signal

import harness
import pytest
from setup.cases import CASES, RANKS, RXM, finding, mock_as, place_of, run_mpi

ABORTED = -signal.SIGABRT
MANNERS = ["usual", "100% usual", "sparse", "rate-limited", "always", "unconditional"]


def texts(report, provider):
    return {row["text"]: row["count"] for row in report["warnings"] if row["provider"] == provider}


def logged(result):
    """Without the pid and the time, which begin each of libfabric's lines."""
    return result.stdout, re.sub(r"(?m)^libfabric:\d+:\d+:", "", result.stderr)


@pytest.mark.sanitized
@pytest.mark.parametrize("version", harness.LIBFABRICS)
def test_a_real_warning_outlives_an_abort(job, version):
    result = job.run(CASES, "truncates_and_aborts", RXM, libfabric=version, status=ABORTED)
    assert result.stderr == ""
    found = finding(job.report(), "provider-warning")
    assert re.search(r'warned rank 0, just before it died: ".*truncat', found["text"], re.I)
    assert re.search(r"Providers' warnings\n.*\n.*truncat", job.fiscope("report", job.dir).stdout, re.I)


@pytest.mark.parametrize("version", harness.LIBFABRICS)
@pytest.mark.parametrize("variables", [
    {}, {"FI_LOG_LEVEL": "warn"}, {"FI_LOG_LEVEL": "warn", "FI_LOG_PROV": "core"},
    {"FI_LOG_LEVEL": "warn", "FI_LOG_SUBSYS": "mr"}], ids=lambda variables: ",".join(variables.values()))
def test_the_job_logs_what_it_did_unhooked(job, version, variables):
    options = mock_as("mock") | variables | {"libfabric": version, "FI_PERF_SUMMARY": 0}
    plain, hooked = [logged(job.run(CASES, "warns", "mock", 3, "exit", *MANNERS, hook=hook, **options))
                     for hook in (None, "perf")]
    assert hooked == plain
    logs_all = list(variables) == ["FI_LOG_LEVEL"]
    assert [plain[1].count(text) for text in MANNERS[1::2]] == ([3, 1, 3] if logs_all else [0, 0, 3])
    assert texts(job.report(), "mock") == {"100% usual": 3, "rate-limited": 1 if logs_all else 3,
                                           "unconditional": 3}


@pytest.mark.sanitized
@pytest.mark.parametrize("version", [harness.LIBFABRICS[0], harness.LIBFABRICS[-1]])
@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("wants", [0, 1])
def test_an_importer_of_the_log_gets_what_it_did_unhooked(job, version, when, wants):
    plain, hooked = [job.run(CASES, "imports_log", RXM, when, wants, hook=hook, libfabric=version,
                             FI_PERF_SUMMARY=0) for hook in (None, "perf")]
    truncations = [re.findall(r"(?i).*truncat.*", result.stdout) for result in (plain, hooked)]
    assert truncations[0] == truncations[1] and bool(truncations[0]) == bool(plain.stdout) == bool(wants)
    assert bool(hooked.stdout) == bool(wants) and hooked.stderr == plain.stderr == ""
    assert {row["count"] for row in job.report()["warnings"] if "truncat" in row["text"].lower()} == {2}


def test_they_can_be_left_alone(job):
    job.run(CASES, "truncates", RXM, FI_PERF_WARNINGS=0)
    assert job.report()["warnings"] == []


@pytest.mark.sanitized
def test_the_room_is_bounded_and_the_latest_are_kept(job):
    words = [word for number in range(100) for word in ("usual", f"number {number} " + "x" * 2000)]
    job.run(CASES, "warns", "mock", 1, "abort", *words, status=ABORTED, **mock_as("mock"))
    assert sorted(int(text.split()[1]) for text in texts(job.report(), "mock")) == list(range(68, 100))
    assert re.search(r"no space for \d+ other warnings", job.fiscope("report", job.dir).stdout)


@pytest.mark.parametrize("version", harness.LIBFABRICS)
def test_the_usual_warnings_give_no_finding(job, version):
    job.run(CASES, "healthy", RXM, libfabric=version)
    assert job.report().finding_ids() == []
    assert "warnings" not in job.fiscope("report", job.dir).stdout


def test_each_has_the_mpi_call_during_which_it_came(job):
    run_mpi(job, "mpich", "rerouted", "short", provider=RXM, status=None)
    report = job.report()
    rows = {row["during"]: row["ranks"] for row in report["warnings"] if "truncat" in row["text"].lower()}
    assert rows == {f"MPI_Recv at {place_of(RANKS, 'MPI_Recv')}": [1]}
    assert {"during": f"MPI_Init at {place_of(RANKS, 'MPI_Init')}", "ranks": [0, 1]} in [
        {key: row[key] for key in ("during", "ranks")} for row in report["warnings"]]


@pytest.mark.parametrize("manner, text, ending, cure", [
    ("always", "no match entries left. FI_CXI_RX_MATCH_MODE=[hybrid|software] is required", "abort",
     "FI_CXI_RX_MATCH_MODE"),
    ("usual", "n1: RXC (0x1:0): Flow control UX LE resources", "exit", "FI_CXI_RX_MATCH_MODE=hybrid"),
    ("usual", "n1: RXC (0x1:0): Flow control EQ full", "exit", "FI_CXI_DEFAULT_CQ_SIZE"),
    ("usual", "overflow: increase FI_CXI_OFLOW_BUF_SIZE (current is 2097152B)", "exit",
     "FI_CXI_OFLOW_BUF_SIZE")])
def test_slingshots_warnings_lead_to_their_variables(job, manner, text, ending, cure):
    job.run(CASES, "warns", "cxi", 2, ending, manner, text, "usual", "FI_CXI_HRP is a flag",
            status=None, **mock_as("cxi"))
    report = job.report()
    assert report.finding_ids()[0] == "provider-warning"
    found = finding(report, "provider-warning")
    assert text in found["evidence"] and cure in found["next_step"]
    verdict = "Something failed" if ending == "abort" else "Time was lost"
    assert f"{verdict} (provider-warning)" in job.fiscope("report", job.dir).stdout


def test_a_value_that_a_provider_rejects_is_named(job):
    job.run(CASES, "healthy", RXM, FI_OFI_RXM_USE_RNDV_WRITE="maybe")
    assert "FI_OFI_RXM_USE_RNDV_WRITE=maybe" in finding(job.report(), "provider-warning")["next_step"]
