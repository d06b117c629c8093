# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The join of addresses to ranks, the filters, and scale."""

import errno
import json
import shutil
import subprocess

from diagnose import forge
import harness
import pytest
from diagnose.diagnosis import MISUSE, await_pending, matrix, pending
from diagnose.forge import Record, ipv4, ipv6, text_address


@pytest.mark.parametrize("libfabric", ["1.17", "2.6"])
@pytest.mark.parametrize("provider", ["shm", "tcp;ofi_rxm", "udp;ofi_rxd", "sockets"])
def test_every_provider_joins(job, provider, libfabric):
    job.traffic(provider, 10, 64, libfabric=libfabric)
    assert job.report()["peers"] == [{"from": 0, "to": 0, "count": 10, "bytes": 640}]


@pytest.mark.sanitized
@pytest.mark.parametrize("names, peer, expected", [
    # Rank 0 sends from host a. Rank 1 is on a too, and ranks 2 and 3 are on b and c.
    ({2: ipv4("10.1.0.2", 9, b"garbage!")}, ipv4("10.1.0.2", 9), 2),
    ({2: ipv4("10.1.0.2", 9)}, ipv4("10.1.0.2", 8), None),
    ({2: ipv6("fd00::2", 9), 3: ipv6("fd00::3", 9)}, ipv6("fd00::3", 9), 3),
    ({2: ipv4("10.1.0.2", 9)}, ipv6("::ffff:10.1.0.2", 9), 2),
    ({1: ipv4("127.0.0.1", 9), 2: ipv4("127.0.0.1", 9)}, ipv4("127.0.0.1", 9), 1),
    ({2: ipv4("127.0.0.1", 9)}, ipv4("127.0.0.1", 9), None),
    ({1: ipv4("0.0.0.0", 9), 2: ipv4("0.0.0.0", 9)}, ipv4("127.0.0.1", 9), 1),
    ({2: ipv4("0.0.0.0", 9)}, ipv4("10.1.0.2", 9), 2),
    ({2: ipv4("0.0.0.0", 9), 3: ipv4("0.0.0.0", 9)}, ipv4("10.1.0.2", 9), None),
    ({2: ipv4("10.1.0.2", 9), 3: ipv4("10.1.0.2", 9)}, ipv4("10.1.0.2", 9), None),
    ({1: text_address("fi_shm://7:0:0"), 2: text_address("fi_shm://7:0:0")}, text_address("7:0:0"), 1),
    ({2: text_address("fi_shm://7:0:0")}, text_address("7:0:0"), None),
    ({3: (12, b"opaque\0\0")}, (12, b"opaque"), 3),
])
def test_addresses(job, names, peer, expected):
    Record(0, 4, host="a").transfers(peer).save(job.dir)
    for rank, host in enumerate("abc", 1):
        Record(rank, 4, names.get(rank), host).save(job.dir)
    assert list(matrix(job.report())) == [(0, expected)]


@pytest.fixture
def trio(job):
    (Record(0, 3).transfers(1, 10).transfers(1, 5).transfers(2, 20, eagain=4, errors=3)
     .errors(2, errno.EIO, 2).errors(2, errno.EACCES, 1).transfers(2, 1, 4096, forge.WRITE)
     .pending(1).pending(2).save(job.dir))
    Record(1, 3).transfers(2, 7).transfers(0, 15, op=forge.TRECV).pending(0).save(job.dir)
    Record(2, 3).save(job.dir)
    return job


@pytest.mark.sanitized
@pytest.mark.parametrize("filters, links, sends, waiting", [
    ([], {(0, 1): (15, 960), (0, 2): (21, 5376), (1, 2): (7, 448)}, 42, 3),
    (["--rank", "1-2"], {(1, 2): (7, 448)}, 7, 1),
    (["--peer", "2"], {(0, 2): (21, 5376), (1, 2): (7, 448)}, 27, 1),
    (["--op", "fi_write"], {(0, 2): (1, 4096)}, None, 0),
    (["--rank", "0", "--peer", "0,2", "--op", "tsend,trecv"], {(0, 2): (20, 1280)}, 20, 1),
])
def test_filters(trio, filters, links, sends, waiting):
    report = trio.report(*filters)
    assert matrix(report) == links
    assert report.transfers().get("fi_tsend", {}).get("count") == sends
    assert len(report["pending"]) == len(pending(trio, *filters)["pending"]) == waiting
    assert report["findings"] == trio.report()["findings"] != []


@pytest.mark.sanitized
def test_detail_has_refusals_and_errors_by_peer_operation_and_size(trio):
    assert trio.report("--detail", "--rank", "0", "--peer", "2", "--op", "tsend")["links"] == [{
        "rank": 0, "peer": 2, "address": "10.0.0.3:4000", "op": "fi_tsend", "max_len": 64,
        "count": 20, "bytes": 1280, "completed": 20, "eagain": 4, "errors": 3,
        "errors_by_code": {"FI_EIO": 2, "FI_EACCES": 1}, "completion_mean_ns": 2000}]
    assert "2 FI_EIO, 1 FI_EACCES" in trio.fiscope("report", "--detail", trio.dir).stdout


@pytest.mark.parametrize("arguments, status, message", [
    (["report", "--rank", "3-1"], 2, "neither a rank nor a range"),
    (["report", "--peer", "1,,2"], 2, "neither a rank nor a range"),
    (["pending", "--rank", "99999999999999999999"], 2, "neither a rank nor a range"),
    (["top", "--op", "tsned"], 2, "did you mean 'tsend'"),
    (["top", "--interval", "nan"], 2, "--interval takes seconds"),
    (["top", "--count", "-1"], 2, "--count takes"),
    (["report", "--html", "--json"], 2, "choose one format"),
    (["diff"], 2, "two job directories"),
    (["diff", "--threshold", "ten"], 2, "takes a percentage"),
    (["diff", "--metric", "speed"], 2, "not a metric"),
    (["report", "--rank", "9"], 1, "no record of a rank that --rank names"),
    (["top", "--rank", "9"], 1, "no record of a rank that --rank names"),
])
def test_wrong_usage(trio, arguments, status, message):
    assert message in trio.fiscope(*arguments, trio.dir, status=status).stderr


def test_a_reader_sees_no_torn_entry_in_a_busy_record(job):
    writer = job.start(MISUSE, "shm", "churn", stdin=subprocess.PIPE)
    await_pending(job, lambda state: state["ranks"][0]["latest"])
    tags = set()
    while len(tags) < 1000:
        state = pending(job)
        for entry in state["pending"] + state["ranks"][0]["latest"]:
            assert entry["len"] == 33 + int(entry["tag"], 16) % 31
            tags.add(entry["tag"])
        assert writer.poll() is None
    job.finish(writer)


def test_ten_thousand_records_merge_in_little_memory(job):
    forge.large_job(job.dir, 10000)
    result = job.run(harness.need_program("time"), "-f", "%M", harness.FISCOPE, "report", "--json",
                     job.dir, hook=None)
    shutil.rmtree(job.dir)
    assert int(result.stderr) < 512 * 1024
    report = json.loads(result.stdout)
    assert len(report["peers"]) == 10000 * 100 and report["findings"] == []
    assert all(link["count"] == (link["from"] % 7 + 1) * 100 for link in report["peers"])
    assert report["peers"][0] == {"from": 0, "to": 1, "count": 100, "bytes": 6400}
