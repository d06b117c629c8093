# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The report's first screen, its tables in every format, and what it corrects in a record."""

import csv
import errno
import io
import os
import re

import pytest
from diagnose.forge import MS, TRECV, Record

pytestmark = pytest.mark.sanitized
READ, TRECVMSG, FI_ETRUNC = 19, 12, 265


def text_of(job, *options):
    return job.fiscope("report", *options, job.dir).stdout


def table_of(job, name):
    return list(csv.DictReader(io.StringIO(text_of(job, "--csv", "--table", name))))


def save_slow_link(job, retries_on):
    for rank in range(4):
        record = Record(rank, 4).transfers((rank + 1) % 4, ns=5 * MS if rank == 2 else 2000)
        record.transfers((rank + 1) % 4, count=10, size=4096)
        record.transfers(None, op=TRECV).transfers(None, size=4096, op=TRECV)
        record.port_counter("rnr_nak_retry_err", 0, 50 * (rank == retries_on)).save(job.dir)


def test_a_healthy_job_opens_with_a_verdict_and_hides_size_classes(job):
    for rank in (0, 1):
        Record(rank, 2).transfers(1 - rank, 100, 64).transfers(1 - rank, 1, 4096).save(job.dir)
    assert text_of(job).splitlines()[2:5] == [
        "Nothing in the records points at a hang, a failure or lost time.",
        "202 transfers moved 20.5 KiB, most of them 64 B or less each.", ""]
    assert "<= 4 KiB" not in text_of(job) and "<= 4 KiB" in text_of(job, "--detail")


def test_a_symptom_is_folded_under_its_cause(job):
    save_slow_link(job, retries_on=2)
    assert [(f["id"], f["ranks"], f["explained_by"]) for f in job.report()["findings"]] == [
        ("port-retries", [2], None), ("slow-link", [2, 3], "port-retries")]
    text = text_of(job)
    assert "\nTime was lost (port-retries): look at rank 2.\n" in text
    assert re.search(r"\n  \* port-retries: .*\n      - Explains slow-link: .*Its mean is 5 ms\.\n\n", text)
    assert re.search(r"<b>port-retries</b>[^<]*<ul><li>Explains <b>slow-link", text_of(job, "--html"))


def test_a_cause_on_another_rank_explains_nothing(job):
    save_slow_link(job, retries_on=0)
    assert [f["explained_by"] for f in job.report()["findings"]] == [None, None]
    assert "  * slow-link: " in text_of(job)


def test_only_the_operation_of_a_finding_is_split_by_size(job):
    save_slow_link(job, retries_on=None)
    assert re.search(r"  fi_trecv .*\n  fi_tsend .*\n    <= 64 B .*\n    <= 4 KiB ", text_of(job))


def test_a_verdict_admits_missing_records(job):
    Record(1, 4).transfers(0).save(job.dir)
    assert ", but the records may not tell all (missing-ranks).\n" in text_of(job)
    assert job.report()["findings"][0]["ranks"] == [0, 2, 3]


def test_every_table_of_the_csv_agrees_with_the_json(job):
    for rank in (0, 1):
        (Record(rank, 2, command='=a,"b"', exited=False).transfers(1 - rank).latencies(2000).pending(1 - rank)
         .errors(1 - rank, errno.EIO, 1, "no").rule("r", 5).port_counter("c", 0, 9).save(job.dir))
    report = job.report("--detail")
    names = job.fiscope("report", "--csv", "--table", "?", job.dir, status=2).stderr
    lists = {key for key, value in report.items() if isinstance(value, list)}
    assert lists <= set(re.findall(r"\w+", names))
    for name in lists:
        rows = table_of(job, name)
        assert len(rows) == len(report[name]), name
        for row, entry in zip(rows, report[name]):
            assert None not in row and None not in row.values(), name
            numbers = {key: str(value) for key, value in entry.items() if type(value) is int}
            assert numbers == {key: row[key] for key in numbers}, name
    assert table_of(job, "ranks")[0]["command"] == '\'=a,"b"'
    assert table_of(job, "ops")[0]["completion_p50_ns"] == str(report["ops"][0]["completion_ns"]["p50"])
    assert "needs --csv" in job.fiscope("report", "--table", "links", job.dir, status=2).stderr


def test_an_empty_probe_is_no_error(job):
    (Record(0, 1).transfers(0, 1000, op=TRECVMSG, errors=902).errors(0, errno.ENOMSG, 900, op=TRECVMSG)
     .errors(0, errno.EIO, 2, op=TRECVMSG).save(job.dir))
    report = job.report("--detail")
    assert (report["ops"][0]["errors"], report["ops"][0]["empty"], report["ranks"][0]["errors"]) == (2, 900, 2)
    assert [error["name"] for error in report["errors"]] == ["FI_EIO"]
    assert report["links"][0]["errors_by_code"] == {"FI_EIO": 2}
    assert re.search(r"empty\n +fi_trecvmsg +900\n", text_of(job))


@pytest.mark.parametrize("error, provider_error, message, kept", [
    (FI_ETRUNC, errno.EINPROGRESS, None, False),
    (FI_ETRUNC, errno.ECONNRESET, None, False),
    (errno.ENOTCONN, errno.ENOENT, None, False),
    (errno.ENOTCONN, errno.ECONNRESET, None, True),
    (errno.EIO, errno.EIO, None, True),
    (FI_ETRUNC, 1, "local length error", True),
])
def test_a_stale_errno_is_not_the_providers_message(job, error, provider_error, message, kept):
    message = message or os.strerror(provider_error)
    Record(0, 1).transfers(0, errors=1).errors(0, error, 1, message, provider_error=provider_error).save(job.dir)
    assert job.report()["errors"][0]["message"] == message * kept
    assert (message in text_of(job)) == kept


def tiles_of(page, figure):
    chart = re.search(f"<figure id={figure}>.*?</figure>", page, re.S)[0]
    return {(int(source), int(target)): float(opacity) for opacity, source, target in
            re.findall(r"fill-opacity=([\d.]+) .*?rank (\d) to rank (\d)", chart)}


def test_the_heat_map_starts_from_zero(job):
    for rank, count, size in ((0, 1000, 4096), (1, 990, 4096), (2, 1, 24)):
        Record(rank, 3).transfers((rank + 1) % 3, count, size).save(job.dir)
    assert tiles_of(text_of(job, "--html"), "heat-map") == {(0, 1): 1, (1, 2): 0.99, (2, 0): 0.03}
    assert tiles_of(text_of(job, "--html", "--log-scale"), "heat-map")[2, 0] == 0.24


def test_the_data_of_a_read_flows_from_its_target(job):
    Record(0, 2).transfers(1, 10, 1024, op=READ).transfers(1, 1, 64).save(job.dir)
    Record(1, 2).save(job.dir)
    assert job.report()["peers"] == [{"from": 0, "to": 1, "count": 11, "bytes": 10304, "read_bytes": 10240}]
    assert re.search(r"posted the transfer\n.*\n +0 +- +10.1 KiB\n +1 +- +-\n\n"
                     r".*from its target\n.*\n +0 +- +64 B\n +1 +10 KiB +-\n", text_of(job))
    page = text_of(job, "--html")
    assert tiles_of(page, "heat-map") == {(0, 1): 1} and tiles_of(page, "flow-map") == {(0, 1): 0.04, (1, 0): 1}


@pytest.mark.parametrize("count, interval, status", [
    ("1", "50ms", 0), ("1e0", "5e-2", 0), ("1.", ".1", 0), ("1", "0.30000000000000004", 0), ("1", "2m", 0),
    ("0", "1", 2), ("1.5", "1", 2), ("1k", "1", 2), ("-1", "1", 2), ("99999999999999999999", "1", 2),
    ("1", "49ms", 2), ("1", "25h", 2), ("1", "1e9999", 2), ("1", "1 s", 2), ("1", "", 2), ("1", "nan", 2)])
def test_options_take_numbers_as_people_and_scripts_write_them(job, count, interval, status):
    Record(0, 1).save(job.dir)
    result = job.fiscope("top", "--count", count, "--interval", interval, job.dir, status=status)
    assert bool(re.search("--(count|interval) takes .*, not '", result.stderr)) == bool(status)
