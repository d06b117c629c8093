# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""A large job's report takes memory for each rank and not for each pair, and loses nothing by it."""

import json
import os
import shutil

import harness
import pytest
from diagnose import forge_large
from diagnose.forge import DONE, TRECV, TSEND, Record
from diagnose.forge_large import BYTES, MESSAGES, TAG, Peer, everyone

# So many ranks, which all talk to each other, have too many links and accounts to keep.
RANKS = 200


@pytest.fixture(autouse=True)
def delete_records(job):
    yield
    shutil.rmtree(job.dir)


def fiscope(job, *arguments):
    return job.run(harness.FISCOPE, *arguments, job.dir, hook=None).stdout


def peak_bytes(job, command):
    """Each thread holds a few records, so the command gets one CPU whatever the machine has."""
    result = job.run(harness.need_program("taskset"), "-c", str(min(os.sched_getaffinity(0))),
                     harness.need_program("time"), "-f", "%M", harness.FISCOPE, command, job.dir, hook=None)
    return int(result.stderr) * 1024


def test_memory_follows_the_ranks_and_not_the_pairs(job):
    """Both jobs have the same ranks. In the second, each has five times as many peers."""
    ranks, peaks = 700, []
    for reach in 70, 349:
        forge_large.save_job(job.dir, ranks, lambda rank, _, reach=reach: [
            (rank + step) % ranks for step in range(-reach, reach + 1) if step])
        peaks.append({command: peak_bytes(job, command) for command in ("report", "pending")})
    for command in "report", "pending":
        # At 21 bytes for a pair, 10,000 ranks would take 2 GiB.
        assert (peaks[1][command] - peaks[0][command]) / (ranks * 2 * (349 - 70)) < 21


@pytest.mark.sanitized
def test_every_pair_is_in_the_tables(job):
    forge_large.save_job(job.dir, RANKS, everyone, unusual={(150, 190): Peer(190, size=2 * BYTES)})
    report = json.loads(fiscope(job, "report", "--json"))
    for table in "peers", "mpi_peers":
        assert [(row["from"], row["to"], row["bytes"]) for row in report[table]] == [
            (rank, peer, MESSAGES * BYTES * (1 + ((rank, peer) == (150, 190))))
            for rank in range(RANKS) for peer in everyone(rank, RANKS)]
    assert report["unreceived"] == []
    text = fiscope(job, "report")
    for title in "Busiest pairs of ranks, of 39,800", "Busiest links, of 39,800":
        assert text[text.index(title):].splitlines()[2].split()[:2] == ["150", "190"]
    assert text.count("and 39,795 more") == 2


@pytest.mark.sanitized
def test_one_unreceived_message_and_one_slow_link_are_found(job):
    forge_large.save_job(job.dir, RANKS, everyone, unusual={
        (3, 170): Peer(170, received=MESSAGES - 1), (180, 5): Peer(5, received=MESSAGES - 2),
        (60, 199): Peer(199, ns=50_000_000)})
    report = json.loads(fiscope(job, "report", "--json"))
    assert [(row["from"], row["to"], row["count"]) for row in report["unreceived"]] == [(170, 3, 1), (5, 180, 2)]
    findings = {finding["id"]: finding for finding in report["findings"]}
    assert findings["unreceived-messages"]["ranks"] == [3, 170]
    assert f"tag {TAG}" in findings["unreceived-messages"]["text"]
    assert findings["slow-link"]["ranks"] == [60, 199]


@pytest.mark.sanitized
def test_receives_from_any_source_balance_over_all_senders(job):
    ranks = 400
    for rank in range(ranks):
        record = Record(rank, ranks).transfers(None, ranks - 1 - (rank == 9), op=TRECV)
        for peer in everyone(rank, ranks):
            record.transfers(peer, 1)
        record.save(job.dir)
    assert [(row["from"], row["to"], row["count"]) for row in job.report()["unreceived"]] == [(None, 9, 1)]


def test_a_job_too_large_to_keep_histories_still_names_unreceived_tags(job):
    ranks = 16400
    for rank in range(ranks):
        record = Record(rank, ranks)
        if rank == 1:
            record.transfers(2, 1, 48, tag=0x51).transfers(2, 1, 48, tag=0x72)
            record.table([(TSEND, 2, 0x51, DONE), (TSEND, 2, 0x72, DONE)])
        record.save(job.dir)
    text = fiscope(job, "report")
    assert "0x51" in text and "0x72" in text
