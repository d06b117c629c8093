# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Real MPI jobs, healthy and not."""

import os
import signal

import harness
import pytest
from diagnose.diagnosis import SCENES, await_pending, findings, matrix, pending

both_mpis = pytest.mark.parametrize("mpi", ["openmpi", "mpich"], indirect=True)


def start(job, mpi, ranks, *scene, options=(), **variables):
    return job.start(*mpi.launcher(ranks, "rerouted"), *options, mpi.compile(SCENES), *scene, **variables)


def pattern(ranks):
    return {(a, b): (10 * a + b, 1000 * (10 * a + b))
            for a in range(ranks) for b in range(ranks) if a != b}


def pattern_links(report):
    return {(link["rank"], link["peer"]): (link["count"], link["bytes"]) for link in report["links"]
            if link["max_len"] == 1024 and "recv" not in link["op"]}


def waiting_receives(state):
    return {entry["rank"]: entry for entry in state["pending"] if entry["len"] == 48}


def test_a_known_pattern_gives_the_exact_matrix(job, mpi):
    job.finish(start(job, mpi, 4, "matrix", 0, FI_SCOPE_DIR=job.cwd / "idle"))
    job.finish(start(job, mpi, 4, "matrix", 1))
    own = matrix(job.report(directory=job.cwd / "idle"))
    report = job.report("--detail")
    assert {pair: tuple(a - b for a, b in zip(totals, own.get(pair, (0, 0))))
            for pair, totals in matrix(report).items() if totals != own.get(pair)} == pattern(4)
    assert pattern_links(report) == pattern(4)


def test_a_healthy_job_has_no_finding(job, mpi):
    job.finish(start(job, mpi, 4, "healthy"))
    assert findings(job) == {}


def test_a_rank_that_finalizes_late_is_a_straggler_and_no_hang(job, mpi):
    job.finish(start(job, mpi, 4, "late"))
    report = job.report()
    assert [(finding["id"], finding["ranks"]) for finding in report["findings"]] == [("straggler", [0])]
    assert "MPI_Finalize" in report["findings"][0]["text"]
    assert (report["causes"][0]["rank"], report["causes"][0]["kind"]) == (0, "blocked")


def test_a_cycle_is_reported_with_its_tags_and_outlasts_sigkill(job, mpi):
    launcher = start(job, mpi, 2, "cycle")
    live = await_pending(job, lambda s: any(w["kind"] == "wait-cycle" for w in s["waits"]), 2)
    assert [rank["state"] for rank in live["ranks"]] == ["running"] * 2
    for rank in live["ranks"]:
        os.kill(rank["pid"], signal.SIGKILL)
    job.finish(launcher, status=None)
    dead = await_pending(job, lambda s: all(r["state"] == "killed" for r in s["ranks"]))
    for state in (live, dead):
        receives = waiting_receives(state)
        assert {rank: (r["peer"], r["mpi"]["tag"], r["mpi"]["communicator"])
                for rank, r in receives.items()} == {0: (1, 70, 0), 1: (0, 71, 0)}
    (cycle,) = live["waits"]
    assert cycle["ranks"] == [0, 1]
    assert "for tag 70 on MPI_COMM_WORLD from rank 1; rank 1 has waited" in cycle["text"]
    assert "for tag 71 on MPI_COMM_WORLD from rank 0." in cycle["text"]
    assert "MPI tag 70 on MPI_COMM_WORLD" in job.fiscope("pending", job.dir).stdout


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_a_source_in_the_tag_names_the_peer(job, mpi):
    start(job, mpi, 2, "cycle", options=["--mca", "mtl_ofi_tag_mode", "ofi_tag_2"])
    state = await_pending(job, lambda s: any(w["kind"] == "wait-cycle" for w in s["waits"]), 2)
    assert waiting_receives(state)[0]["mpi"] == {
        "communicator": 0, "source": 1, "tag": 70, "collective": False}


@both_mpis
def test_wildcards_and_communicators_are_decoded(job, mpi):
    start(job, mpi, 2, "any")
    state = await_pending(job, lambda s: [w["kind"] for w in s["waits"]] == ["all-waiting"]
                          and len(waiting_receives(s)) == 2, 2)
    first, second = (waiting_receives(state)[rank] for rank in (0, 1))
    assert (first["peer"], first["mpi"]["tag"], first["mpi"]["communicator"]) == (None, None, 0)
    assert second["mpi"]["tag"] == 5 and second["mpi"]["communicator"] > 0


@both_mpis
def test_one_stopped_rank_of_eight_is_named(job, mpi):
    launcher = start(job, mpi, 8, "stop", 5)
    state = await_pending(job, lambda s: s["ranks"][5]["stopped"] and
                          [w["waiting"] for w in s["waits"]] == [7], 8)
    # On a crowded machine a rank may go so long without a CPU that it does not count as polling.
    found = harness.wait_until(
        lambda: "all other ranks" in (found := findings(job)).get("waited-on", "") and found)
    os.kill(state["ranks"][5]["pid"], signal.SIGCONT)
    assert state["waits"][0]["ranks"] == [5]
    assert found["stopped-rank"].startswith("Stopped: rank 5.")
    assert found["waited-on"].startswith("Rank 5 ")
    assert "holds up all other ranks, and is stopped" in found["waited-on"]
    job.finish(launcher)


@both_mpis
@pytest.mark.parametrize("scene, size", [("sleep", 1 << 20), ("doze", 8)])
def test_a_sleeping_receiver_is_a_polling_gap(job, mpi, scene, size):
    job.finish(start(job, mpi, 2, scene, size))
    text = findings(job)["polling-gap"]
    assert text.startswith("Rank 1 did not poll for ") and "completion latency" in text
    assert float(text.split()[6]) >= 1.99 and text.split()[7] == "s,"


@both_mpis
def test_a_straggler_is_named(job, mpi):
    job.finish(start(job, mpi, 4, "straggle", 2))
    assert findings(job)["straggler"].startswith("Rank 2 on ")


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_four_hosts_publish_from_their_own_directories(job, mpi):
    harness.need_program("ip")
    if job.run("unshare", "--map-root-user", "--net", "true", hook=None, status=None).returncode:
        pytest.skip("this user may not make namespaces")

    def start_on_hosts(*scene):
        return job.start(harness.TOP / "fabtests/diagnose/four-hosts", mpi.bin / "mpiexec",
                         mpi.compile(SCENES), *scene, FI_PERF_PUBLISH="always", FI_PERF_INTERVAL=1)

    job.finish(start_on_hosts("matrix", 1))
    report = job.report("--detail")
    assert [(rank["host"], rank["state"]) for rank in report["ranks"]] == [
        (f"node{n}", "exited") for n in (1, 2, 3, 4)]
    assert pattern_links(report) == pattern(4) and report["findings"] == []
    assert all(link["address"].startswith(f"10.77.0.{link['peer'] + 1}:")
               for link in report["links"] if link["max_len"] == 1024)

    job.dir = job.cwd / "hung"
    hosts = start_on_hosts("cycle")
    state = await_pending(job, lambda s: [w["kind"] for w in s["waits"]] == ["wait-cycle"], 4)
    assert state["waits"][0]["ranks"] == [0, 1, 2, 3]
    assert {rank["state"] for rank in state["ranks"]} == {"running"}
    hosts.kill()
    job.finish(hosts, status=None)
    assert len(waiting_receives(pending(job))) == 4
