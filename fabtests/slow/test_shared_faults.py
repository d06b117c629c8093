# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Undriven messages, tiny calls and sleeps between polls, on generated records."""

import re

import pytest
from diagnose import mpi_blocks
from diagnose.forge import MS, START, Record
from diagnose.mpi_blocks import MESSAGE_HAS_SUCCESSOR, MESSAGE_IS_SENT
from sampling.mpi_records import Call, forge_mpi_job
from sampling.profiling import EPOCH

STEPS = 50


def at(line):
    return f"app::step:{line} app::main:5"


def saving(finding):
    number, unit = re.search(r"That would save about ([\d.]+) (m?s) ", finding["text"]).groups()
    return float(number) / (1000 if unit == "ms" else 1)


def samples(sides, level=0):
    """Makes a block from one step's sides of messages, whose times are in milliseconds. Their keys
    are spread evenly, and the first of them are those that a higher level keeps."""
    step_ms, kept = sides[0].pop("step_ms"), []
    for step in range(STEPS >> level):
        for side in sides:
            fields = side | {name: round(side[name] * MS) for name in ("gap_ns", "driven_ns", "wait_ns") if name in side}
            fields |= {name: EPOCH + START + round((step * step_ms + side[name]) * MS)
                       for name in ("ended", "gap_ended") if name in side}
            kept.append(mpi_blocks.MESSAGE_SAMPLE(
                **{"bytes": 8 << 20, "requests": 1} | fields | {"key": 2**64 // STEPS * step + side["key"]}))
    waited = round(STEPS * sum(side["wait_ns"] for side in sides) * MS)
    return mpi_blocks.MESSAGE_SAMPLES(level=level, count=len(kept), samples=b"".join(kept), wait_ns=waited,
                                      distinct_wait_ns=waited)


def no_progress(job, receiver_computes=30, held={}, awaited={}, skew=0, levels=(0, 0), hosts="aa"):
    """Rank 0 posts, computes for 30 ms, and waits 3 ms. Rank 1 has waited all that time."""
    step_ms = 33 + receiver_computes
    ranks = [[Call(0, 0, "MPI_Isend", at(10)), Call(30, 3, "MPI_Wait", at(12)), Call(0, receiver_computes)] * STEPS,
             [Call(0, 33, "MPI_Recv", at(11), 0), Call(receiver_computes, 0)] * STEPS]
    sides = [dict(ended=33, gap_ended=30, gap_ns=30, driven_ns=3, wait_ns=3, post_site=1, wait_site=2, peer=1,
                  flags=MESSAGE_IS_SENT) | held,
             dict(ended=33 + skew, wait_ns=33, post_site=1, wait_site=1, peer=0) | awaited]
    forge_mpi_job(job.dir, ranks, lambda rank: {"host": hosts[rank], "more_blocks": [
        samples([sides[rank] | dict(key=0, step_ms=step_ms)], levels[rank])]})
    return job.report().take_findings("no-progress")


@pytest.mark.parametrize("options", [
    {}, {"hosts": "ab", "skew": -5000}, {"levels": (2, 0)}, {"levels": (1, 3)}, {"awaited": {"requests": 4}},
], ids=["plain", "clocks-differ", "sender-keeps-fewer", "receiver-keeps-fewer", "waitall"])
def test_an_undriven_send_is_named_with_its_lines_and_cost(job, options):
    (finding,) = no_progress(job, **options)
    assert finding["ranks"] == [0, 1] and not finding["explained_by"]
    assert ("posts them with MPI_Isend at step.c:10 (step), and they move only in MPI_Wait at step.c:12 (step)"
            in finding["text"])
    assert "in MPI_Recv at step.c:11" in finding["text"] and "Call MPI_Test" in finding["next_step"]
    assert saving(finding) == pytest.approx(1.5, rel=0.05)


def test_a_rank_that_is_late_for_an_undriven_message_is_no_cause(job):
    no_progress(job)
    assert [(cause["rank"], cause["caused_ns"]) for cause in job.report()["causes"]] == [
        (0, pytest.approx(1500 * MS, rel=0.02))]


def test_the_saving_is_only_what_the_sender_would_not_need_anyway(job):
    (finding,) = no_progress(job, receiver_computes=10)
    assert saving(finding) == pytest.approx(0.5, rel=0.02)


@pytest.mark.parametrize("options", [
    {"receiver_computes": 0},
    {"awaited": {"ended": 0.1}},
    {"hosts": "ab", "held": {"driven_ns": 0.001}},
    {"held": {"gap_ns": 0.1}},
    {"held": {"gap_ns": 4}},
    {"awaited": {"requests": 2}, "held": {"flags": MESSAGE_IS_SENT | MESSAGE_HAS_SUCCESSOR}},
    {"awaited": {"requests": 2}, "held": {"bytes": 4096}},
], ids=["nothing-to-gain", "arrived-at-once", "already-complete", "tested", "slow-transfer", "second-message",
        "other-peer"])
def test_these_are_no_undriven_message(job, options):
    assert not no_progress(job, **options)


def test_the_delays_of_a_pipeline_add_up(job):
    receive = [[]] + [[Call(0, 33 * rank, "MPI_Recv", at(11), rank - 1)] for rank in (1, 2)]
    send = [Call(0, 0, "MPI_Isend", at(10)), Call(30, 3, "MPI_Wait", at(12))]
    ranks = [(receive[rank] + send + [Call(0, 63 - 33 * rank)]) * STEPS for rank in (0, 1)]
    held = [[dict(key=rank, ended=33 * rank + 33, gap_ended=33 * rank + 30, gap_ns=30, driven_ns=3, wait_ns=3,
                  peer=rank + 1, flags=MESSAGE_IS_SENT)] for rank in (0, 1)] + [[]]
    awaited = [[]] + [[dict(key=rank - 1, ended=33 * rank, wait_ns=33 * rank, peer=rank - 1)] for rank in (1, 2)]
    forge_mpi_job(job.dir, ranks + [(receive[2] + [Call(30, 0)]) * STEPS], lambda rank: {"more_blocks": [
        samples([side | {"step_ms": 96} if not place else side
                 for place, side in enumerate(held[rank] + awaited[rank])])]})
    (finding,) = job.report().take_findings("no-progress")
    assert saving(finding) == pytest.approx(STEPS * 0.06, rel=0.02)


def test_a_target_that_computes_holds_up_one_sided_transfers(job):
    forge_mpi_job(job.dir, [[Call(0, 20, "MPI_Win_unlock", at(10), 1), Call(20, 0)] * STEPS, [Call(20, 20)] * STEPS])
    (finding,) = job.report().take_findings("no-progress")
    assert finding["ranks"] == [1, 0] and "in MPI_Win_unlock at step.c:10" in finding["text"]
    assert saving(finding) == pytest.approx(1, rel=0.05)


def tiny_calls(job, sender, receiver):
    forge_mpi_job(job.dir, [([Call(100, 0)] + [call] * 4000) * 5 for call in (sender, receiver)])
    return job.report().take_findings("tiny-calls")


SEND, RECEIVE = Call(0.001, 0.024, "MPI_Send", at(10)), Call(0.001, 0.024, "MPI_Recv", at(11), sent=0, received=8)


def test_tiny_calls_are_named_with_what_batching_would_save(job):
    (finding,) = tiny_calls(job, SEND, RECEIVE)
    assert "calls MPI_Send at step.c:10 (step) 20,000 times" in finding["text"] and "8 B in each" in finding["text"]
    assert finding["ranks"] == [0, 1] and saving(finding) == pytest.approx(0.48, rel=0.02)


@pytest.mark.parametrize("sender, receiver", [
    (SEND._replace(sent=4096), RECEIVE._replace(received=4096)),
    (SEND._replace(outside=0.05), RECEIVE._replace(outside=0.05)),
    (SEND._replace(outside=0.024, inside=0.001), RECEIVE),
], ids=["large", "computing-between", "waits-for-the-sender"])
def test_these_are_no_tiny_calls(job, sender, receiver):
    assert not tiny_calls(job, sender, receiver)


@pytest.mark.parametrize("posts, is_found", [(500, True), (26, False)], ids=["one-for-each-value", "one-for-each-neighbour"])
def test_a_wait_for_many_tiny_requests_is_part_of_their_cost(job, posts, is_found):
    step = [Call(0.001, 0.005, "MPI_Isend", at(10))] * posts + [Call(0.001, 0.04 * posts, "MPI_Waitall", at(11), sent=0)]
    forge_mpi_job(job.dir, [[Call(500, 0), *step * (20000 // posts)]] * 2)
    assert [saving(finding) for finding in job.report().take_findings("tiny-calls")] == [
        pytest.approx(0.9, rel=0.03)] * is_found


def test_the_reductions_of_a_solver_cannot_be_batched(job):
    iteration = [SEND._replace(name="MPI_Sendrecv"), Call(0.001, 0.024, path=at(20))]
    forge_mpi_job(job.dir, [iteration * 12000] * 2)
    assert not job.report().take_findings("tiny-calls")


def sleeping_server(job, after_empty_poll=100, main_runs=0.05, client=Call(0, 10, "MPI_Recv", at(11), 1)):
    """Rank 1 pauses for 10 ms before it finds each of 200 requests."""
    server = [Call(0, 0, "MPI_Iprobe", at(20), is_empty=True), Call(10, 0, "MPI_Iprobe", at(20))]
    pauses = mpi_blocks.PAUSES(tid=1001, samples=100, after_empty_poll=after_empty_poll, sleeps=200)
    forge_mpi_job(job.dir, [[client] * 200, server * 200],
                  lambda rank: {"main_runs": main_runs, "more_blocks": [pauses]} if rank else {})
    return job.report()


def test_a_server_that_sleeps_between_polls_comes_first(job):
    finding = sleeping_server(job)["findings"][0]
    assert (finding["id"], finding["ranks"]) == ("polling-gap", [1])
    assert "sleeps for about 10 ms between polls with MPI_Iprobe at step.c:20" in finding["text"]
    assert saving(finding) == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize("options", [
    {"after_empty_poll": 2}, {"main_runs": 1}, {"client": Call(10, 0, "MPI_Send", at(11))},
], ids=["blocks-while-serving", "computes", "nobody-waits"])
def test_these_are_no_sleeps_between_polls(job, options):
    assert not sleeping_server(job, **options).take_findings("polling-gap")


@pytest.mark.parametrize("waits_in, comes_to, is_gap", [
    ("MPI_Barrier", "MPI_Barrier", False), ("MPI_Recv", "MPI_Send", False), ("MPI_Waitall", "MPI_Irecv", False),
    ("MPI_Recv", "MPI_Wait", True), ("MPI_Send", "MPI_Recv", True), ("MPI_Send", "MPI_Barrier", True),
    ("MPI_Win_unlock", "MPI_Barrier", True)])
def test_a_polling_gap_needs_something_that_a_poll_would_move(job, waits_in, comes_to, is_gap):
    def traffic(rank):
        record = Record(rank, 2).transfers(1 - rank).progress(2, 0).progress(2.1, 50)
        return {"polls": True, "more_blocks": (record.gap(0, 2) if rank else record).blocks}

    rest = [Call(1, 1, path=at(20))] * 100
    forge_mpi_job(job.dir, [[Call(0, 2000, waits_in, at(10)), *rest],
                            [Call(2000, 0, comes_to, at(11), code={"blocked": 2000}), *rest]], traffic)
    assert ("polling-gap" in job.report().finding_ids()) == is_gap
