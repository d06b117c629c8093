# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""A table is written once, and every format, top and diff show it."""

import csv
import json
import os
import re
import time

from diagnose.forge import Record
from diagnose.test_views import Page, promtool
import harness
import pytest
from sampling.mpi_records import Call, forge_mpi_job

pytestmark = pytest.mark.sanitized
EXTENDED = harness.program("tables/fiscope")


def extended(job, *arguments):
    return job.run(EXTENDED, *arguments, hook=None).stdout


def forge_programs(directory, **kibibytes):
    """Rank 0 runs the client, and the other ranks run the server."""
    for rank, (name, count) in enumerate(kibibytes.items()):
        Record(rank, len(kibibytes), command=name.rstrip("0123456789")).transfers(0, count, 1024).save(directory)


def test_a_new_table_is_in_every_format(job):
    forge_programs(job.dir, client=3, server1=5, server2=7)
    assert re.search(r"Programs\n +program +sent\n +client +3 KiB\n +server +5 KiB\n", extended(job, "report", job.dir))
    assert "Programs\n\nprogramsent\nclient3 KiB\n" in Page(extended(job, "report", "--html", job.dir)).text
    rows = json.loads(extended(job, "report", "--json", job.dir))["programs"]
    assert [(row["program"], row["sent_bytes"]) for row in rows] == [("client", 3072), ("server", 5120), ("server", 7168)]
    assert list(csv.DictReader(extended(job, "report", "--csv", "--table", "programs", job.dir).splitlines())) == [
        {key: str(value) for key, value in row.items()} for row in rows]
    metrics = promtool(extended(job, "report", "--prometheus", job.dir))
    assert metrics['fiscope_programs_sent_bytes_total{program="server"}'] == 12 * 1024


def test_diff_matches_a_new_tables_rows_by_their_keys(job):
    forge_programs(job.cwd / "a", client=3, server1=5, server2=7, monitor=1)
    forge_programs(job.cwd / "b", server1=10, client=3, logger=2, server2=14)
    changes = json.loads(extended(job, "diff", "--json", "--table", "programs", "a", "b"))["tables"]
    assert [(change["row"], change["metric"], change["before"], change["after"]) for change in changes] == [
        ("server", "sent_bytes", 12288, 24576), ("logger", "sent_bytes", 0, 2048), ("monitor", "sent_bytes", 1024, 0)]
    assert re.search(r"programs +server +sent_bytes +12 KiB +24 KiB +\+100.0%", extended(job, "diff", "--detail", "a", "b"))
    assert "programs" not in extended(job, "diff", "a", "b")


def test_top_shows_a_new_tables_rates(job):
    def publish(seconds, kibibytes, exited):
        Record(0, 1, exited=exited, seconds=seconds, published_every=3600, epoch=epoch).transfers(
            0, kibibytes, 1024).save(job.cwd)
        os.rename(job.cwd / "0.fsr", job.dir / "0.fsr")

    epoch = int(time.time())
    job.dir.mkdir()
    publish(10, 5000, False)
    top = job.start(EXTENDED, "top", "--table", "programs", "-d", "0.05", "-n", 2000, job.dir, hook=None)
    next(line for line in top.stdout if "sent/s" in line)
    line = top.stdout.readline()
    publish(12, 5100, True)
    assert line.split() == ["solver", "500", "KiB"]
    assert job.finish(top).stdout.split()[-5:] == ["program", "sent/s", "solver", "50", "KiB"]


def test_every_table_serves_csv_top_and_diff(job):
    forge_mpi_job(job.cwd / "a", [[Call(1, 2)] * 9] * 2)
    (Record(0, 1).transfers(0).latencies(2000).errors(0, 5, 1).pending(0).rule("slow", 5)
     .port_counter("port_xmit_data", 0, 9).save(job.cwd / "b"))
    names = re.search("there are: (.*)", job.fiscope("report", "--csv", "--table", "?", "a", status=2).stderr)[1]
    shown = set()
    for name in names.split(", "):
        for run in "ab":
            heading, *rows = csv.reader(job.fiscope("report", "--csv", "--table", name, run).stdout.splitlines())
            assert {len(row) for row in rows} <= {len(heading)}
            top = job.fiscope("top", "--table", name, run).stdout
            assert not rows or len(top.rsplit("\n\n")[-1].strip().splitlines()) >= 2, name
            shown |= {name} if rows else set()
        changes = json.loads(job.fiscope("diff", "--json", "--table", name, "a", "b").stdout)["tables"]
        assert {change["table"] for change in changes} <= {name}
        assert json.loads(job.fiscope("diff", "--json", "--table", name, "b", "b").stdout)["tables"] == []
    assert {"ranks", "sites", "call_tree", "nodes", "ops", "links", "errors", "rules", "port_counters"} <= shown


@pytest.mark.parametrize("table, rates", [("ops", ["200"]), ("peers", ["100", "100"]), ("ranks", ["100", "100"])])
def test_a_record_that_has_not_been_published_again_lowers_no_rate(job, table, rates):
    def publish(rank, seconds):
        Record(rank, 2, exited=False, seconds=seconds, published_every=3600, epoch=epoch).transfers(
            1 - rank, 100 * seconds, 1).latencies(1000 * seconds).save(job.cwd)
        os.rename(job.cwd / f"{rank}.fsr", job.dir / f"{rank}.fsr")

    def read_until(summary):
        next(line for line in top.stdout if summary in line)
        next(line for line in top.stdout if re.search(r"  (count|sent)/s ", line))
        return [re.search(r"(\d+) +\d+ B", top.stdout.readline())[1] for _ in rates]

    epoch = int(time.time())
    job.dir.mkdir()
    publish(0, 10)
    publish(1, 10)
    top = job.start(harness.FISCOPE, "top", "--table", table, "-d", "0.05", "-n", 2000, job.dir, hook=None)
    assert read_until(", 10 s") == rates
    publish(0, 14)
    assert read_until(", 14 s") == rates
