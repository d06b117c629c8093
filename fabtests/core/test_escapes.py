# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Calls that never return, and calls from signal handlers."""

import json
import signal

import pytest
from harness import program

SENDS, JUMPS = 1000, 20


def play(job, scene, **options):
    job.run(program("core/escapes"), scene, status=-signal.SIGKILL, timeout=60, **options)
    return job.report()


@pytest.mark.parametrize("hooks", ["perf", "perf;trace;steer;sniff"])
@pytest.mark.parametrize("scene", ["jumps_from_wait", "jumps_from_poll", "jumps_and_goes_deeper", "cancels_waiter"])
def test_a_call_that_was_left_is_over(job, scene, hooks):
    assert play(job, scene, hook=hooks).op("fi_inject")["count"] == JUMPS * SENDS
    (rank,) = json.loads(job.fiscope("pending", "--json", job.dir).stdout)["ranks"]
    assert not rank["blocked"]


def test_a_call_that_a_handler_interrupted_goes_on(job):
    report = play(job, "interrupts_wait")
    wait = report.op("fi_cq_sread")
    assert wait["count"] + wait["errors"] == 1 and not report.transfers()


@pytest.mark.parametrize("hooks", ["perf", "perf;trace;steer;sniff"])
def test_posts_and_polls_never_call_the_allocator(job, hooks):
    (job.cwd / "rules").write_text("rule all match op=inject then count\nrule some match op=recv len=1000 then delay 1us\n")
    report = play(job, "interrupts_malloc", hook=hooks, FI_STEER_RULES="rules")
    assert report.op("fi_recv")["completed"] == 2 * SENDS


@pytest.mark.parametrize("launcher", [{"PMI_RANK": "0", "PMI_SIZE": "1"}, {}], ids=["by its link", "by its record"])
def test_a_post_finds_a_rank_without_the_allocator(job, launcher):
    (job.cwd / "rules").write_text("rule own match op=inject peer.rank=0 then count\n")
    job.run(program("core/escapes"), "interrupts_malloc_in_large_job", hook="perf;steer", FI_STEER_RULES="rules",
            **launcher)
    assert [rule["hits"] for rule in job.report()["rules"]] == [SENDS]
