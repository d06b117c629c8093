# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Taking stacks harms no job, and their names are right or absent."""

import os
import shutil
import signal

import harness
from sampling.profiling import mark, share, where
import pytest

HAZARDS = harness.program("sampling/hazards")
SPIN = ("fi_cq_read", mark("hazards.c", "spin"))


def test_a_program_on_libfabric_gets_its_call_and_its_own_line(job):
    job.run(HAZARDS, "plain", 600)
    report = job.report()
    top = report["sites"][0]
    assert (*where(top), top["function"], top["module"]) == (*SPIN, "spin", "hazards")
    assert share(report["ranks"][0], "waiting_ns") > 0.8


def test_two_processes_on_one_cpu_each_wait_for_it(job):
    cpu = min(os.sched_getaffinity(0))
    for process in [job.start("taskset", "-c", cpu, HAZARDS, "plain", 1500) for _ in range(2)]:
        job.finish(process)
    assert all(0.25 < share(rank, "cpu_wait_ns") <= 1 for rank in job.report()["ranks"])


def test_the_setting_turns_it_off(job):
    job.run(HAZARDS, "plain", 300, FI_PERF_PROFILE=0)
    report = job.report()
    assert (report["sites"], report["profile"], report["ranks"][0]["profiled_ns"]) == ([], None, None)


@pytest.mark.parametrize("hazard, site", [
    ("small-stack", (None, None)), ("coroutine", (None, None)), ("no-unwind-tables", SPIN), ("walking", SPIN),
    pytest.param("loading", SPIN, marks=pytest.mark.sanitized)])
def test_hazards(job, hazard, site):
    job.run(HAZARDS, hazard, 500)
    report = job.report()
    if hazard == "small-stack":
        threads = report["threads"] + report["other_threads"]
        assert [thread["site"] for thread in threads if not thread["main"]] == [None]
    else:
        assert where(report["sites"][0]) == site


def test_a_long_wait_finds_room_among_many_stacks(job):
    job.run(HAZARDS, "many-stacks", 1500, FI_PERF_LIMIT="1m")
    sites = {where(site): site for site in job.report()["sites"]}
    assert sites[SPIN]["ns"] > 1e9
    assert "had no space for every stack" in job.fiscope("report", job.dir).stdout


def test_a_child_that_inherits_the_loaders_lock_does_not_hang(job):
    job.run(HAZARDS, "forking", 600)
    assert len(job.report()["ranks"]) == 11


@pytest.mark.sanitized
def test_many_threads_stay_within_the_limit(job):
    job.run(HAZARDS, "many-threads", 300, FI_PERF_PROFILE=0, FI_SCOPE_DIR=job.cwd / "without")
    job.run(HAZARDS, "many-threads", 300)
    (with_profile,), (without,) = job.dir.glob("*.fsr"), (job.cwd / "without").glob("*.fsr")
    assert 0 < with_profile.stat().st_size - without.stat().st_size < 2 << 20
    assert job.report()["ranks"][0]["profiled_ns"] is not None


def test_a_call_that_never_returns_has_its_stack_and_its_time(job):
    process = job.start(HAZARDS, "blocking", 50)
    harness.wait_until(lambda: list(job.dir.glob("*.fsr")))
    harness.wait_until(lambda: any(site["waiting_ns"] > 5e8 for site in job.report()["sites"]))
    process.kill()
    job.finish(process, -signal.SIGKILL)
    assert where(job.report()["sites"][0]) == ("fi_cq_sread", mark("hazards.c", "block"))


def objcopy(job, *arguments):
    job.run(harness.need_program("objcopy"), *arguments, hook=None)


@pytest.fixture
def copy(job):
    return shutil.copy(HAZARDS, job.cwd / "app")


def test_names_outlive_the_program(job, copy):
    job.run(copy, "plain", 400)
    before = job.report()["sites"]
    kept = (job.dir / "symbols.tsv").read_text()
    assert job.report()["sites"] == before and (job.dir / "symbols.tsv").read_text() == kept
    copy.unlink()
    assert job.report()["sites"] == before and where(before[0]) == SPIN


@pytest.mark.parametrize("has_build_id", [True, False])
def test_a_rebuilt_program_is_not_misread(job, copy, has_build_id):
    if not has_build_id:
        objcopy(job, "--remove-section=.note.gnu.build-id", copy)
    job.run(copy, "plain", 400)
    shutil.move(copy, job.cwd / "original")
    assert "report once on a host that has" in job.fiscope("report", job.dir).stdout
    shutil.copy(harness.program("common/traffic"), copy)
    top = job.report()["sites"][0]
    assert (top["call"], top["function"], top["line"], top["module"]) == ("fi_cq_read", None, None, "app")
    text = job.fiscope("report", job.dir).stdout
    assert "has been rebuilt" in text and f"app+{top['offset']}" in text
    shutil.move(job.cwd / "original", copy)
    assert where(job.report()["sites"][0]) == SPIN


def test_a_program_that_is_replaced_as_it_starts_keeps_its_path(job, copy):
    job.run("sh", "-c", 'exec 3<"$0" && cp "$0" new && mv new "$0" && exec /dev/fd/3 plain 400', copy)
    top = job.report()["sites"][0]
    assert top["module"] == "app" and where(top) == SPIN


def test_debug_files_may_come_later(job, copy):
    objcopy(job, "--only-keep-debug", copy, "app.debug")
    objcopy(job, "--strip-debug", "--add-gnu-debuglink=app.debug", copy)
    shutil.move(job.cwd / "app.debug", job.cwd / "elsewhere")
    job.run(copy, "plain", 400)
    top = job.report()["sites"][0]
    assert (top["function"], top["line"]) == ("spin", None)
    assert "build app with -g" in job.fiscope("report", job.dir).stdout
    shutil.move(job.cwd / "elsewhere", job.cwd / "app.debug")
    assert where(job.report()["sites"][0]) == SPIN
