# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The samples of computing in the page, the tree of callers, folded stacks and the timeline."""

import collections
import json
import re

import pytest
from diagnose.test_views import HOSTILE, Page, render
from sampling.mpi_records import Call, forge_mpi_job

REDUCE = "app::sum:30 app::solve:20 app::run:9 app::main:5"
GATHER = "app::output:40 app::run:10 app::main:5"
RADIATION, DYNAMICS = "app::radiation:70 app::solve:18", "app::dynamics:80 app::solve:19"


def climate(job, size=2, radiation=RADIATION, steps=40, host=lambda rank: f"n{rank // 16}"):
    """Rank 1 computes for 10 ms longer in each step, in radiation()."""
    forge_mpi_job(job.dir, [[Call(20 + 10 * late, 10 - 10 * late, path=REDUCE,
                                  code={radiation: 5 + 10 * late, DYNAMICS: 15})] * steps
                            for late in (rank == 1 for rank in range(size))], lambda rank: {"host": host(rank)})


def folded(job, *options):
    lines = job.fiscope("report", "--folded", *options, job.dir).stdout.splitlines()
    return {stack: int(us) / 1e6 for stack, us in (line.rsplit(" ", 1) for line in lines)}


def test_folded_stacks_hold_all_the_time_under_its_callers(job):
    climate(job, steps=200)
    stacks = folded(job)
    assert sum(stacks.values()) == pytest.approx(12, abs=1e-5)
    assert stacks == pytest.approx({"main;run;solve;radiation;[computing]": 4, "main;run;solve;dynamics;[computing]": 6,
                                    "main;run;solve;sum sum.c:30;MPI_Allreduce;[waiting]": 2}, rel=0.15)


def test_a_window_and_a_filter_select_the_samples(job):
    phases = [Call(20, 0, path=REDUCE, code={code: 20}) for code in (RADIATION, DYNAMICS) for _ in range(50)]
    forge_mpi_job(job.dir, [phases] * 2)
    assert folded(job, "--from", "2.1s", "--rank", 1) == pytest.approx({"main;run;solve;dynamics;[computing]": 0.9})


def test_a_sample_that_reaches_no_caller_goes_where_its_two_calls_part(job):
    forge_mpi_job(job.dir, [[Call(0, 0, path=REDUCE), Call(20, 0, "MPI_Gather", GATHER, code={"lib::fft:1": 20}),
                             Call(20, 0, path=REDUCE, code={"blocked": 20})] * 50] * 2)
    assert folded(job) == pytest.approx({"main;run;[...];fft;[computing]": 2, "main;run;[blocked]": 2}, rel=0.02)


def test_computing_and_mpi_share_callers_that_have_no_names(job):
    forge_mpi_job(job.dir, [[Call(10, 10, path="lib::sum: lib::solve: app:::", code={"lib::fft: lib::solve:": 10})] * 50] * 2)
    assert len({stack.split(";solve")[0] for stack in folded(job)}) == 1 and len(folded(job)) == 2


def test_the_tree_has_computing_beside_mpi(job):
    climate(job, steps=200)
    tree = {node["name"]: (node["depth"], node["computing_ns"] / 1e9, node["ns"] / 1e9) for node in job.report()["call_tree"]}
    assert tree["solve"] == pytest.approx((2, 10, 2))
    assert tree["radiation"] == pytest.approx((3, 4, 0), rel=0.15) and tree["MPI_Allreduce"] == (4, 0, 2)


def area_by_colour(source):
    figure = re.search(r"<figure id=activity.*?</figure>", source, re.S)[0]
    areas = collections.Counter()
    for colour, path in re.findall(r"<path class='box (c\d)' d='(.*?)'", figure):
        for left, bottom, right, top in re.findall(r"M([\d.]+) ([\d.]+)H([\d.]+)V([\d.]+)", path):
            areas[colour] += (float(right) - float(left)) * (float(bottom) - float(top))
    return {name: areas[colour] / areas.total() for colour, name in re.findall(r"<i class=(c\d)></i>(.*?)</span>", figure)}


def test_the_chart_of_ranks_against_time_gives_each_activity_its_share(job):
    climate(job, steps=200)
    areas = area_by_colour(job.fiscope("report", "--html", job.dir).stdout)
    assert areas == pytest.approx({"dynamics": 1 / 2, "radiation": 1 / 3, "waiting": 1 / 6}, abs=0.06)


@pytest.mark.parametrize("size, figures", [(2, []), (200, ["time-by-node"])])
def test_the_page_shows_the_cause_and_keeps_names_as_text(job, size, figures):
    name = re.sub("[\n\udcff :]", "", HOSTILE)
    climate(job, size, f"app::{name}:70 app::solve:18", host=lambda rank: f"<b>{rank // 16}")
    source = job.fiscope("report", "--html", job.dir).stdout
    assert len(source) < 1 << 20 and "</title><img" not in source and "<b>0" not in re.sub(r"<b>[\d.]+%", "", source)
    page = render(job, source)
    assert [figure["id"] for figure in page.all("figure")] == [
        "causes", "sites", "time-by-rank", "activity", "callers", *figures]
    causes = Page(re.search(r"<figure id=causes.*?</figure>", source, re.S)[0]).text
    assert re.search(r"Rank 1 on <b>0, computing in </title><.* The others wait in MPI_Allreduce at sum.c:30", causes)


def test_the_timeline_draws_the_samples_without_a_trace(job):
    forge_mpi_job(job.dir, [[Call(200, 0, path=REDUCE, code={RADIATION: 100, "blocked": 100})] * 5,
                            [Call(0, 200, path=REDUCE)] * 5])
    done = job.fiscope("timeline", job.dir)
    events = json.loads(done.stdout)["traceEvents"]
    tracks = {event["pid"]: event["args"]["name"][:6] for event in events if event["name"] == "process_name"}
    seconds = collections.Counter()
    for event in events:
        if event["ph"] == "X":
            seconds[tracks[event["pid"]], event["name"]] += event["dur"] / 1e6
    assert seconds == pytest.approx({("rank 0", "radiation"): 0.5, ("rank 0", "[blocked]"): 0.5,
                                     ("rank 1", "MPI_Allreduce at sum.c:30"): 1}, abs=0.03)
    assert "slices from samples" in done.stderr
    assert "rank 0" not in job.fiscope("timeline", "--rank", 1, job.dir).stdout
