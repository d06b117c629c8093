# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The text report and top, as they look on a terminal."""

import re
import struct
import time

from diagnose.forge import SECOND, STALL, TSEND, Record, block, subject
import harness
import pytest
from sampling.mpi_records import Call, forge_mpi_job

WRAPPER = "libcomm.so::reduce_over_all_processors_of_the_mesh:11"
PATHS = {f"{WRAPPER} app::dot:3 app::iterate:4 app::solve:7 app::step:8 app::main:1": 4,
         f"{WRAPPER} app::norm:5 app::step:9 app::main:1": 2,
         "app::write:6 app::main:2": 1,
         "app::set_up:6 app::main:3": 0.01}


def forge_job(job, ranks, slow=()):
    """A slow rank computes while the others are in the first call."""
    forge_mpi_job(job.dir, [[Call(1 + 3 * (rank in slow and ms == 4), ms - 3 * (rank in slow and ms == 4), path=path)
                             for path, ms in PATHS.items()] * 30 for rank in range(ranks)],
                  lambda rank: {"host": f"nid{rank // 4:06}.hsn.cluster.example.org"})


def section(text, title):
    return re.search(rf"(?ms)^{title}.*?\n(.*?)(\n\n|\Z)", text)[1].splitlines()[1:]


@pytest.mark.sanitized
def test_the_tree_of_callers(job):
    forge_job(job, 2)
    rows = [re.match(r"  ( *)(\S+) .*?([\d.]+%)", line) for line in
            section(job.fiscope("report", job.dir).stdout, "Time[^\n]* by caller")[:-1]]
    wrapper = WRAPPER.split(":")[2]
    assert [(len(row[1]) // 2, row[2], row[3]) for row in rows] == [
        (0, "main", "64%"), (1, "step", "54%"), (2, "solve", "36%"), (3, wrapper, "36%"), (4, "MPI_Allreduce", "36%"),
        (2, "norm", "18%"), (3, wrapper, "18%"), (4, "MPI_Allreduce", "18%"), (1, "write", "9.1%"), (2, "MPI_Allreduce", "9.1%")]
    report = job.report()
    leaves = [node for node in report["call_tree"] if node["name"] == "MPI_Allreduce"]
    assert [(leaf["depth"], leaf["count"]) for leaf in leaves] == [(6, 60), (4, 60), (2, 60), (2, 60)]
    assert sum(leaf["ns"] for leaf in leaves) == sum(site["ns"] for site in report["sites"])


@pytest.mark.sanitized
def test_the_view_by_node_has_the_slow_node_first(job):
    forge_job(job, 48, slow=range(40, 44))
    first, second, *_, last = section(job.fiscope("report", job.dir).stdout, "Nodes")
    assert (first.split()[1:3], second.split()[1:3]) == (["40-43", "36%"], ["0-3", "64%"]) and "and 4 more" in last
    nodes = job.report()["nodes"]
    assert [node["ranks"][0] for node in nodes] == list(range(0, 48, 4))
    assert nodes[0]["mpi_sent_bytes"] == 4 * 120 * 8


@pytest.mark.parametrize("seconds, is_harmless", [(0.01, True), (2, False)])
def test_eagain_is_explained_unless_it_is_a_finding(job, seconds, is_harmless):
    record = Record(0, 1).transfers(0, eagain=20000)
    longest_streak = struct.pack("6Q", 20000, int(seconds * SECOND), 0, 0, 0, 1)
    record.blocks.append(block(STALL, subject(TSEND, 64, record.peer_id(0)) + longest_streak))
    record.save(job.dir)
    text = job.fiscope("report", job.dir).stdout
    assert ("EAGAIN is no error" in text, "eagain-streak" in text) == (is_harmless, not is_harmless)


class Tmux:
    """A terminal of 80 columns, on a server that ends with the test."""

    def __init__(self, job, lines, *command):
        self.job, self.tmux = job, [harness.need_program("tmux"), "-u", "-f", "/dev/null", "-S", "tmux"]
        job.start(*self.tmux, "-D", hook=None)
        self.wait_for(lambda: (job.cwd / "tmux").exists())
        self.run("new", "-d", "-x", 80, "-y", lines, *command)

    def run(self, *arguments):
        return self.job.run(*self.tmux, *arguments, hook=None).stdout

    def wait_for(self, look):
        deadline = time.monotonic() + harness.TIMEOUT
        while not (found := look()):
            assert time.monotonic() < deadline, self.run("capture-pane", "-p")
            time.sleep(0.02)
        return found

    def expect(self, pattern, *keys):
        if keys:
            self.run("send-keys", *keys)
        return self.wait_for(lambda: re.search(f"(?ms).*{pattern}.*", self.run("capture-pane", "-pJ")))[0]


def test_top_at_80_columns(job):
    forge_job(job, 48, slow=[41])
    top = Tmux(job, 24, harness.FISCOPE, "top", job.dir)
    screen = top.expect("q quit")
    assert re.search(r"(?m)^call +from +at +share +mostly *\nMPI_Allreduce +\S*mesh +\S*mesh.c:11 +54% +\w", screen)
    assert re.search(r"(?m)^rank +host +state +in MPI +calls/s +sent B/s *\n +0 +\S+example.org +exited +64% ", screen)
    top.expect(r"^rank +host.*^ +47  [^\n]*\nq quit", "End")
    assert "s sort" not in top.expect(r"t table +arrows", "t")


def test_top_shows_another_table_at_80_columns(job):
    forge_job(job, 48)
    top = Tmux(job, 24, harness.FISCOPE, "top", "--table", "mpi_calls", job.dir)
    top.expect(r"^MPI calls *\ncall +share +time/s +calls/s")
    top.expect(r"^Nodes *\nnode +ranks +communicating", "t")
    top.expect(r"^rank +host", "t")


def test_top_scrolls_to_the_columns_that_do_not_fit(job):
    Record(0, 1).transfers(0, 5000, 1024).latencies(2000).save(job.dir)
    top = Tmux(job, 24, harness.FISCOPE, "top", job.dir)
    assert "last poll" not in top.expect(r"\d more columns >")
    assert "more column" not in top.expect(r"^rank [^\n]* last poll.*arrows scroll *$", *["Right"] * 9)


def test_the_report_fits_80_columns(job):
    forge_job(job, 48, slow=[41])
    text = Tmux(job, 200, "sh", "-c", '"$@" && echo finished && read line', "sh",
                harness.FISCOPE, "report", job.dir).expect("finished")
    assert "Nodes" in text and [line for line in text.splitlines() if len(line.rstrip()) > 80] == []
