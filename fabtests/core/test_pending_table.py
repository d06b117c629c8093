# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Seeded property tests of the pending table, against what a real program knows of its receives."""

import json
import signal
from collections import Counter

import pytest
from harness import program

STEPS = 44_500


def linger(job, seed, most, contexts, **variables):
    completed, *tags = map(int, job.run(program("core/linger"), seed, STEPS, most, contexts,
                                        status=-signal.SIGKILL, libfabric="2.6", **variables).stdout.split())
    listed = json.loads(job.fiscope("pending", "--json", "--all", job.dir).stdout)["pending"]
    return completed, set(tags), {int(str(entry["tag"]), 0) for entry in listed}, job.report()


def by_size_class(tags):
    return Counter(1 << (tag % 64).bit_length() for tag in tags)


@pytest.mark.sanitized
@pytest.mark.parametrize("sample", ["auto", 1, 1_000_000])
@pytest.mark.parametrize("seed, most, contexts", [(1, 20, 0), (2, 100, 0), (3, 1000, 0), (4, 40, 64)])
def test_it_holds_just_what_is_pending(job, seed, most, contexts, sample):
    completed, tags, listed, report = linger(job, seed, most, contexts, FI_PERF_SAMPLE=sample)
    receive = report.op("fi_trecv")
    ended = set(range(completed + len(tags))) - tags
    assert listed == tags and tags
    assert [receive[key] for key in ("count", "completed", "untracked")] == [completed + len(tags), completed, 0]
    assert receive["received_bytes"] == sum(1 + tag % 64 for tag in ended)
    assert {size["max_len"]: size["count"] for size in report.op("fi_tinject")["sizes"]} == by_size_class(ended)
    assert report["unmatched_completions"] == 0 and bool(receive["untimed"]) == bool(contexts)
    # Transfers that linger must not make each pass round the ring take new space.
    assert sum(path.stat().st_size for path in job.dir.glob("*.fsr")) <= 1 << 20


def test_entries_without_flags_end_the_right_transfers(job):
    completed, tags, listed, report = linger(job, 7, 1000, 0, LINGER_FLAGLESS=1)
    assert listed == tags and tags
    assert [report.op(name)["completed"] for name in ("fi_tsend", "fi_trecv")] == [completed] * 2
    assert report["unmatched_completions"] == 0


def test_a_receive_is_timed_by_the_length_that_arrived(job):
    completed, tags, _, report = linger(job, 6, 100, 0, FI_PERF_SAMPLE=1)
    ended = set(range(completed + len(tags))) - tags
    timed = {size["max_len"]: size["completion_ns"]["samples"] for size in report.op("fi_trecv")["sizes"]}
    assert timed == by_size_class(ended)


def test_a_full_table_lists_only_what_is_pending(job):
    completed, tags, listed, report = linger(job, 5, 1000, 0, FI_SCOPE_INFLIGHT=512)
    receive = report.op("fi_trecv")
    assert listed < tags and len(listed) > 400
    assert receive["untracked"] == report["unmatched_completions"] + len(tags - listed)
    assert receive["completed"] + report["unmatched_completions"] == completed


@pytest.mark.parametrize("sample", [1, 1_000_000], ids=["full path", "fast path"])
def test_a_post_is_not_counted_before_it_is_accepted(job, sample):
    job.run(program("core/dies_posting"), 1000, status=-signal.SIGKILL, FI_PERF_SAMPLE=sample)
    inject = job.report().op("fi_inject")
    assert (inject["count"], inject["bytes"]) == (1000, 2000)
