# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""A try that the provider refuses is no message, whenever the record is read or ends."""

import signal

import pytest
from diagnose.diagnosis import FABRIC_FAULTS, await_pending
from diagnose.forge import PENDING, TSEND, Record


def test_no_look_at_a_refused_rank_shows_a_message(job):
    job.start(FABRIC_FAULTS, "dead_peer", libfabric="2.6")
    await_pending(job, lambda state: state["ranks"][1]["state"] == "killed", 2)
    await_pending(job, lambda state: state["ranks"][0]["refused"])
    assert [look for _ in range(200) if (look := job.report()["unreceived"])] == []


def test_a_rank_that_died_amid_refusals_sent_nothing(job):
    job.run(FABRIC_FAULTS, "die_retrying", libfabric="2.6", status=-signal.SIGALRM)
    assert job.report()["unreceived"] == []


@pytest.mark.sanitized
@pytest.mark.parametrize("scene, sent", [("die_after_a_while", 1), ("die_after_two_sends", 2)])
def test_a_try_that_was_accepted_is_a_message(job, scene, sent):
    job.run(FABRIC_FAULTS, scene, status=-signal.SIGKILL)
    report = job.report()
    assert report.op("fi_tinject")["eagain"] > 0
    assert [row["count"] for row in report["unreceived"]] == [sent]


@pytest.mark.parametrize("version, sent", [(1, 3), (2, 2), (3, 3)])
def test_only_format_2_counted_a_try_before_it_was_accepted(job, version, sent):
    sender = Record(0, 2, exited=False, seconds=1, version=version).transfers(1, 3, 48)
    sender.table([(TSEND, 1, 5, PENDING)]).refusals(1, 2, 0.8, 0.99).save(job.dir)
    Record(1, 2).save(job.dir)
    report = job.report()
    assert report.op("fi_tsend")["count"] == sent
    assert [row["count"] for row in report["unreceived"]] == [sent]
