# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What the report makes of MPI calls whose every time is known, in records that have no fabric."""

import csv
import json
import random
import re

from diagnose import mpi_blocks
from diagnose.forge import MS
from diagnose.test_views import Page, promtool
from sampling import mpi_records
from sampling.mpi_records import Call, forge_mpi_job
from sampling.profiling import share, stragglers, where
import pytest

pytestmark = pytest.mark.sanitized
ONE_SIDED = -4


def at(line):
    return f"app::solve:{line} app::main:5"


def uneven(ranks, slow, fast=7, late=13, steps=200, **call):
    """Every rank leaves the collective a tenth of a millisecond after the last has come."""
    longest = late if slow else fast
    return [[Call(own, longest - own + 0.1, **call)] * steps
            for own in (late if rank in slow else fast for rank in range(ranks))]


def in_turn(*phases):
    return [[call for calls in zip(*own) for call in calls] for own in zip(*phases)]


def test_times_counts_and_bytes_are_exact_where_no_sample_falls(job):
    forge_mpi_job(job.dir, [[Call(9.9, 0.03, "MPI_Send", at(10), sent=100), Call(0, 0.07, "MPI_Bcast", at(20))] * 100])
    report = job.report()
    assert [(*where(site), site["ns"], site["count"], site["bytes"]) for site in report["sites"]] == [
        ("MPI_Bcast", 20, 7 * MS, 100, 800), ("MPI_Send", 10, 3 * MS, 100, 10000)]
    (rank,) = report["ranks"]
    assert [rank[f"{key}_ns"] // MS for key in ("start_up", "profiled", "communicating")] == [1000, 1000, 10]


def test_an_exchange_counts_what_it_sent_and_a_receive_what_arrived(job):
    forge_mpi_job(job.dir, [[Call(1, 2, "MPI_Sendrecv", sent=sent, received=64 - sent),
                             Call(1, 1, "MPI_Recv", sent=0, received=5)] for sent in (64, 0)])
    assert [(site["bytes"], site["received_bytes"]) for site in job.report()["sites"]] == [(64, 64), (10, 10)]


def test_a_collective_has_its_late_rank(job):
    forge_mpi_job(job.dir, uneven(4, [2]))
    (site,) = job.report()["sites"]
    assert (site["waited_for"], site["min_rank"], site["min_ns"], site["max_ns"]) == (2, 2, 20 * MS, 1220 * MS)
    assert site["collective_ns"] == pytest.approx(3600 * MS, rel=0.05)


def test_a_wait_for_both_neighbours_finds_the_one_that_it_does_not_name(job):
    forge_mpi_job(job.dir, [[call._replace(peer=abs(rank - 1)) for call in calls]
                            for rank, calls in enumerate(uneven(4, [3], name="MPI_Waitall"))])
    report = job.report()
    assert stragglers(report) == [3] and report["sites"][0]["waited_for"] == 3


def test_a_ranks_helper_is_in_no_share_of_the_job(job):
    forge_mpi_job(job.dir, uneven(2, []))
    alone = job.report()
    mpi_records.save_rank(job.dir, mpi_records.Names(), -1, -1, uneven(1, [], 1, 1))
    report = job.report()
    assert len(report["ranks"]) == 3 and report["findings"] == []
    assert [report[key] for key in ("profile", "efficiency")] == [alone[key] for key in ("profile", "efficiency")]


def test_each_collective_names_its_own_late_rank(job):
    forge_mpi_job(job.dir, in_turn(uneven(4, [1], path=at(10)), uneven(4, [3], 7, 15, path=at(20))))
    assert {site["line"]: site["waited_for"] for site in job.report()["sites"]} == {10: 1, 20: 3}


@pytest.mark.parametrize("worker, main_runs, inside_ms, is_apart", [
    ([Call(3, 7)] * 100, 1, 750, False),
    ([Call(0, 1000, "MPI_Recv")], 0.01, 1000, False),
    ([Call(0, 1000, "MPI_Recv")], 1, 100, True),
], ids=["a-worker-beside-a-busy-main", "main-waits-for-its-worker", "a-listener-beside-a-busy-main"])
def test_which_threads_make_a_ranks_share(job, worker, main_runs, inside_ms, is_apart):
    main = [Call(2.5, 1, "MPI_Send", at(10)), Call(6.5, 0, "MPI_Send", at(10))] * 100
    forge_mpi_job(job.dir, [(main, worker)], lambda rank: {"main_runs": main_runs})
    report = job.report()
    assert report["ranks"][0]["communicating_ns"] == inside_ms * MS
    assert [thread["count"] for thread in report["threads"] + report["other_threads"]] == [200, len(worker)]
    assert len(report["other_threads"]) == is_apart


def test_a_call_that_never_returned_has_its_time(job):
    forge_mpi_job(job.dir, [[Call(100, 1), Call(10, 4000, "MPI_Recv", at(30), peer=1, ends=False)]])
    top = job.report()["sites"][0]
    assert (*where(top), top["ns"], top["count"]) == ("MPI_Recv", 30, 4000 * MS, 1)
    (late,) = job.report("--from", "3s")["sites"]
    assert (late["line"], late["share"]) == (30, 1)


def test_a_window_has_the_exact_share_and_no_counts(job):
    forge_mpi_job(job.dir, [first + second for first, second in zip(
        uneven(3, [1], 3, 9.9, path=at(10)), uneven(3, [2], 7, 12.4, path=at(20), steps=160))])
    first, second = job.report("--to", "3s"), job.report("--from", "3s", "--to", "4s")
    assert (stragglers(first), first["sites"][0]["line"]) == ([1], 10)
    assert (stragglers(second), second["sites"][0]["line"]) == ([2], 20)
    assert [share(rank) for rank in second["ranks"]] == pytest.approx([0.44, 0.44, 0.008], abs=0.005)
    assert second["sites"][0]["count"] is None
    assert "after the job" in job.fiscope("report", "--from", "1h", job.dir, status=1).stderr


@pytest.mark.parametrize("name, path, site", [
    ("MPI_Send", "libmpifort.so.12:PMPI_Send:pmpi_send_f08ts_: app:mpi_send_f08ts_:solve:7", ("MPI_Send", "solve", 1)),
    ("MPI_Send", "libmpi_mpifh.so.40::: app::solve:7", ("MPI_Send", "solve", 1)),
    ("MPI_Send", "libtool.so::timed_send: libtool.so::MPI_Send: app:MPI_Send:solve:7", ("MPI_Send", "solve", 1)),
    ("MPI_Send", "libtool.so::timed_send: app:MPI_Send_c:solve:7", ("MPI_Send", "solve", 1)),
    ("MPI_Barrier", "libtool.so:PMPI_Barrier:MPI_Bcast: app:MPI_Bcast:solve:7", ("MPI_Bcast", "solve", None)),
    ("MPI_Send", "app:MPI_Send:mpi_halo:3 app:mpi_halo:solve:7", ("MPI_Send", "mpi_halo", 1)),
    ("MPI_Send", "libsolver.so::: libsolver.so::: libsolver.so::Solve: app::main:7", ("MPI_Send", "Solve", 1)),
    ("MPI_Send", "mpi4py/MPI.so::: python3::PyObject_Call: python3:::", ("MPI_Send", "Python", 1)),
    ("MPI_Send", "app:::", ("MPI_Send", None, 1)),
], ids=["f08", "unnamed-binding", "tool", "tool-with-a-tail-call", "tools-own-call", "users-own-mpi-prefix",
        "stripped-library", "mpi4py", "no-names"])
def test_a_site_is_the_users_call(job, name, path, site):
    forge_mpi_job(job.dir, [[Call(1, 5, name, path)]])
    assert [(found["call"], found["function"], found["count"], found["ns"]) for found in job.report()["sites"]] == [
        (*site, 5 * MS)]


WRAPPER = "libcomm.so::reduce: libcomm.so::: libcomm.so::checked_reduce:"


@pytest.mark.parametrize("paths, callers", [
    ({"libcomm.so::dot: app::solve:7": 60, "libcomm.so::norm: app::solve:9": 30}, [("dot", 60), ("norm", 30)]),
    ({"libcomm.so::dot: app::solve:7": 60, "libcomm.so::dot: app::solve:9": 30}, [("solve", 60), ("solve", 30)]),
    ({"libcomm.so::dot: app::solve:7 app::main:1": 60}, [("solve", 60)]),
    ({"libcomm.so::dot: app::solve:7": 600, "libcomm.so::dot: app::output:9": 300, "app::set_up:1": 1},
     [("solve", 600), ("output", 300), ("set_up", 1)]),
    ({"libcomm.so::Solve: python3::PyObject_Call:": 60}, [("Solve", 60)]),
], ids=["part-in-the-library", "part-in-the-program", "never-part", "a-brief-path-decides-nothing", "from-python"])
def test_callers_are_where_the_paths_part(job, paths, callers):
    forge_mpi_job(job.dir, [[Call(1, ms, path=f"{WRAPPER} {path}") for path, ms in paths.items()]])
    (site,) = job.report()["sites"]
    assert [(caller["function"], caller["ns"] // MS) for caller in site["callers"]] == callers
    assert re.search(rf"MPI_Allreduce +reduce .*\n +called from +{callers[0][0]} ", job.fiscope("report", job.dir).stdout)


def test_people_see_a_templates_name_without_its_arguments(job):
    function = "void Field<double, Patch<Vector<double> >, VolumeMesh>.Boundary.evaluate<int>"
    forge_mpi_job(job.dir, [[Call(1, 5, path=f"app::{function.replace(' ', '~')}:")]])
    names = job.dir / "symbols.tsv"
    names.write_text(names.read_text().replace("~", " ").replace(".Boundary.", "::Boundary::"))
    assert " Field<...>::Boundary::evaluate<int> " in job.fiscope("report", job.dir).stdout


def forge_traffic(job):
    forge_mpi_job(job.dir, uneven(3, [1]), lambda rank: {
        "host": f"n{rank // 2}",
        "channels": [((rank + 1) % 3, 7, 10, 1000, 0, 0), ((rank + 1) % 3, 8, 1, 24, 0, 0),
                     ((rank - 1) % 3, 7, 0, 0, 10, 1000)] + [(2, ONE_SIDED, 2, 16, 3, 2032)] * (rank == 0)})


def test_the_matrix_has_messages_puts_and_gets(job):
    forge_traffic(job)
    assert job.report()["mpi_peers"] == [
        {"from": 0, "to": 1, "count": 11, "bytes": 1024, "same_node": True},
        {"from": 0, "to": 2, "count": 5, "bytes": 2048, "read_bytes": 2032, "same_node": False},
        {"from": 1, "to": 2, "count": 11, "bytes": 1024, "same_node": False},
        {"from": 2, "to": 0, "count": 11, "bytes": 1024, "same_node": False}]
    assert [pair["from"] for pair in job.report("--peer", 2, "--rank", "1-2")["mpi_peers"]] == [1]


def test_every_format_reads_without_a_fabric(job):
    forge_traffic(job)
    text, top = job.fiscope("report", job.dir).stdout, job.fiscope("top", job.dir).stdout
    for view in text, top:
        assert "3 processes on 2 nodes, Some MPI 1" in view and "31% of the time is in MPI" in view
        assert re.search(r"MPI_Allreduce +solve +solve.c:20 +31% +600 +4.69 KiB .* late arrival: rank 1", view)
        assert "EAGAIN" not in view
    assert "5 KiB in 38 messages, 20% of it within nodes" in text and "libfabric carried nothing" in text
    assert re.search(r"0 +n0 +exited +4[67]%", top)
    folded = dict(line.rsplit(" ", 1) for line in job.fiscope("report", "--folded", job.dir).stdout.splitlines())
    assert folded == {"main;solve solve.c:20;MPI_Allreduce;[waiting]": "2460000"}
    metrics = promtool(job.fiscope("report", "--prometheus", job.dir).stdout)
    assert (metrics['fiscope_mpi_calls_total{call="MPI_Allreduce"}'],
            metrics['fiscope_mpi_seconds_total{call="MPI_Allreduce"}']) == (600, 2.46)
    (site,) = csv.DictReader(job.fiscope("report", "--csv", "--table", "sites", job.dir).stdout.splitlines())
    assert (site["call"], site["count"], site["bytes"]) == ("MPI_Allreduce", "600", "4800")
    assert [figure["id"] for figure in Page(job.fiscope("report", "--html", job.dir).stdout).all("figure")] == [
        "causes", "sites", "time-by-rank", "activity", "callers", "time-by-node", "mpi-heat-map"]


def test_diff_compares_exact_times(job):
    forge_mpi_job(job.cwd / "before", uneven(2, [1]))
    forge_mpi_job(job.cwd / "after", uneven(2, [], 10))
    text = job.fiscope("diff", "before", "after").stdout
    assert "after: 600 ms (23%) shorter." in text and re.search(r"MPI_Allreduce from solve .* -600 ms", text)
    times = json.loads(job.fiscope("diff", "--json", "after", "after").stdout)["times"]
    assert times and not any(time["significant"] for time in times)


@pytest.mark.parametrize("attachment, words", [
    (mpi_blocks.TURNED_OFF, "FI_PERF_MPI=0"), (mpi_blocks.STATIC, "statically"), (mpi_blocks.UNKNOWN, "ABI")])
def test_a_layer_that_did_not_attach_gives_no_figure(job, attachment, words):
    forge_mpi_job(job.dir, uneven(2, [1]), lambda rank: {"attachment": attachment})
    report = job.report()
    assert report.finding_ids() == ["mpi-unmeasured"] and words in report["findings"][0]["text"]
    assert (report["profile"], report["efficiency"], report["sites"]) == (None, None, [])


def test_damaged_records_do_no_harm(job):
    chance = random.Random(4)
    forge_mpi_job(job.dir, [(calls, calls[:9]) for calls in uneven(3, [1], steps=20)])
    original = (job.dir / "0.fsr").read_bytes()
    used = [at for at in range(16, len(original), 4) if any(original[at:at + 4])]
    for _ in range(60):
        data = bytearray(original)
        for at in chance.sample(used, 8):
            data[at:at + 4] = chance.choice([bytes(4), b"\xff" * 4, b"\x18\0\0\0", chance.randbytes(4)])
        (job.dir / "0.fsr").write_bytes(data)
        view = chance.choice([["--html"], ["--folded"], ["--detail", "--from", "1.1s"]])
        done = job.fiscope("report", *view, job.dir, status=None)
        assert done.returncode == 0 or (done.returncode == 1 and "the window" in done.stderr)
        for rank in job.report()["ranks"]:
            assert (rank["communicating_ns"] or 0) <= (rank["profiled_ns"] or 0) <= rank["duration_ns"]


def test_an_escape_code_in_a_programs_path_stays_off_the_terminal(job):
    forge_mpi_job(job.dir, [[Call(1, 5, path="a\x1b[7mpp:::")]])
    (job.dir / "symbols.tsv").unlink()
    for options in [], ["--html"]:
        text = job.fiscope("report", *options, job.dir).stdout
        assert "/gone/a" in text and "\x1b" not in text


@pytest.mark.parametrize("table, released", [
    ("sites", "call,function,file,line,path,module,offset,share,ns,waiting_ns,samples,"),
    ("other_threads", "rank,tid,profiled_ns,communicating_ns,waiting_ns,cpu_wait_ns,site,")])
def test_new_columns_follow_the_released_ones(job, table, released):
    forge_mpi_job(job.dir, uneven(2, [1]))
    assert job.fiscope("report", "--csv", "--table", table, job.dir).stdout.startswith(released)
