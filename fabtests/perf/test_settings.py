# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Variables: ours, misspelt, malformed, and those that upstream's perf hook had."""

import re

import pytest
from harness import HOOK_DIR, LIBFABRICS, need_program, program

SOFT_PMU = program("perf/.libs/soft_pmu.so")


def complaints(job, **variables):
    result = job.traffic("tcp;ofi_rxm", FI_PERF_SUMMARY=0, **variables)
    assert "fiscope" not in result.stdout
    return result.stderr.splitlines()


@pytest.mark.parametrize("name, value", [
    ("FI_PERF_SAMPLE", ""), ("FI_PERF_SAMPLE", "-4"), ("FI_PERF_SAMPLE", "0"),
    ("FI_PERF_SAMPLE", "1.5"), ("FI_PERF_SAMPLE", "64x"), ("FI_PERF_INNER", "maybe"),
    ("FI_SCOPE_CLOCK", "tsc\n"), ("FI_SCOPE_INFLIGHT", "99999999999999999999")])
def test_a_bad_value_gives_one_message_and_the_default(job, name, value):
    (message,) = complaints(job, **{name: value})
    assert f"{name}=" in message and "it takes" in message
    assert job.report().op("fi_tsend")["call_ns"]["samples"] == 10


def test_an_empty_directory_name_gives_the_default(job):
    (message,) = complaints(job, FI_SCOPE_DIR="")
    assert "FI_SCOPE_DIR is empty" in message and list(job.cwd.glob("fiscope-*/*.fsr"))


@pytest.mark.parametrize("typed, meant", [
    ("FI_PERF_SAMPEL", "FI_PERF_SAMPLE"), ("FI_SCOPE_DIRS", "FI_SCOPE_DIR"),
    ("FI_PERF_DIR", "FI_SCOPE_DIR"), ("FI_PERF_COUNTER", "FI_PERF_CNTR")])
def test_a_misspelt_variable_gets_a_suggestion(job, typed, meant):
    assert complaints(job, **{typed: "1"}) == [
        f"fiscope: {typed} is not a setting; did you mean {meant}?"]


def test_a_hook_that_is_not_named_does_nothing(job):
    trace = job.cwd / "calls"
    result = job.run(need_program("strace"), "-f", "-o", trace, "-e", "trace=%file,clone,clone3",
                     program("common/traffic"), "shm", 1, 8, "send", hook=None,
                     FI_PROVIDER_PATH=HOOK_DIR, FI_PERF_SAMPEL=1)
    calls = trace.read_text()
    assert "libperf-fi.so" in calls and "libfiscope" not in calls and "lttng" not in calls
    assert "mkdir" not in calls and "clone" not in calls and not result.stderr


@pytest.mark.parametrize("libfabric", LIBFABRICS)
def test_upstreams_table_is_logged_at_fabric_close(job, libfabric):
    log = job.traffic("tcp;ofi_rxm", FI_LOG_LEVEL="trace", libfabric=libfabric).stderr
    assert re.search(r":ofi_rxm:core:ofi_perfset_log\(\).*\tName {16}Avg {7}Events\n", log)
    assert float(re.search(r"\tperf_tsend +([0-9.e+]+) +10\n", log)[1]) > 0


@pytest.mark.parametrize("counter, title", [("cpu_instr", "CPU instr"), ("cpu_cycles", "CPU cycles")])
def test_a_pmu_adds_its_counts(job, counter, title):
    log = job.traffic("shm", FI_PERF_CNTR=counter, FI_LOG_LEVEL="trace", LD_PRELOAD=SOFT_PMU).stderr
    if "forbids" in log:
        pytest.skip("this kernel forbids perf events")
    report = job.report()
    assert f"\tPERF: {title}\n" in log and report["pmu"] == counter
    assert report.op("fi_tsend")["pmu_mean"] > 0 and report.op("fi_tsend")["completed"] == 10


def test_without_a_pmu_it_says_so_and_still_times(job):
    (message,) = complaints(job, FI_PERF_CNTR="cpu_instr", LD_PRELOAD=SOFT_PMU, SOFT_PMU_ABSENT=1)
    report = job.report()
    assert "no PMU" in message and report["pmu"] is None
    assert report.op("fi_tsend")["call_ns"]["samples"] == 10
