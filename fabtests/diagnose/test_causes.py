# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Real programs that hang or fail: the first finding is the cause, live and after SIGKILL."""

import re

import harness
import pytest
from diagnose.diagnosis import (FABRIC_FAULTS, MPI_FAULTS, await_pending, await_verdict, causes,
                                kill_ranks, pending)

BOTH = ["openmpi", "mpich"]


def at(text, source=MPI_FAULTS, after=""):
    """A pattern for the file and line of the first such text after another."""
    whole = (harness.TOP / source).read_text()
    line = whole.count("\n", 0, whole.index(text, whole.index(after))) + 1
    return rf"at {source.split('/')[-1]}:{line}\b"


def in_fabric(text, after=""):
    return at(text, "fabtests/diagnose/fabric_faults.c", after)


def check(report, ids, rank, words):
    first = report["findings"][0]
    assert first["id"] in ids.split() and first["ranks"][:1] == [rank], report["findings"]
    assert re.search(words, first["text"]), first["text"]
    assert "collective tag" not in str(report["findings"])


def check_live_and_killed(job, launcher, ranks, *expected):
    check(await_verdict(job, launcher, ranks), *expected)
    kill_ranks(job)
    check(job.report(), *expected)


def start(job, mpi, fault, *wrapper, **variables):
    # Debian's Open MPI has no other way to put windows on libfabric.
    return job.start(*wrapper, *mpi.launcher(4, "rerouted"), mpi.compile(MPI_FAULTS), fault,
                     OMPI_MCA_osc="pt2pt" if mpi.name == "openmpi" else None, **variables)


MPI_CASES = {
    "flood": (["openmpi"], "unreceived-messages", 1, r"\d,\d\d\d messages"),
    "wrong_tag": (BOTH, "unreceived-messages", 1,
                  rf"Rank 1 waits in MPI_Recv {at('MPI_Recv(')} for tag 42 .* rank 0 sent it tag 41 "),
    "wrong_communicator": (BOTH, "unreceived-messages", 1,
                           "The tag agrees and the communicator does not"),
    "wrong_collective": (BOTH, "collective-mismatch", 2,
                         rf"rank 2 is in MPI_Bcast {at('MPI_Bcast(')}, but ranks 0-1, 3 are in "
                         rf"MPI_Allreduce {at('MPI_Allreduce(')}"),
    "probe_cycle": (BOTH, "wait-cycle", 0, "rank 0's probe .* in MPI_Probe .* rank 1's probe"),
    "absent_from_fence": (BOTH, "waited-on", 3, "holds up all other ranks.* in MPI_Win_fence"),
    "stopped_target": (BOTH, "stopped-rank waited-on", 3, "[sS]topped"),
    "truncation": (BOTH, "error-completion", 1, "4,000 bytes came from rank 0 for a buffer of 1,000"),
    "old_wrong_tag": (["mpich"], "unreceived-messages", 1, "for tag 42 .* sent it tag 41 "),
    "wrong_tag_then_finalize": (BOTH, "unreceived-messages", 1, "for tag 42 .* sent it tag 41 "),
    "wrong_source": (["openmpi"], "unreceived-messages", 1, "The tag agrees and the source does not"),
    "skipped_collective": (BOTH, "collective-mismatch", 2, "rank 2 is in MPI_Finalize"),
    "root_skips_reduce": (["openmpi"], "collective-mismatch", 2, "rank 2 is in MPI_Finalize or past"),
    "lone_broadcast": (["mpich"], "collective-mismatch", 2, "never joined the MPI_Bcast .* of rank 2"),
    "crash": (["openmpi"], "died-first waited-on", 2, "died.* first"),
    "early_exit": (BOTH, "died-first waited-on", 2, "exited with status 3 first"),
}


@pytest.mark.parametrize("fault, mpi", [(fault, mpi) for fault, case in MPI_CASES.items()
                                        for mpi in case[0]], indirect=["mpi"])
def test_an_mpi_fault(job, fault, mpi):
    check_live_and_killed(job, start(job, mpi, fault), 4, *MPI_CASES[fault][1:])


FABRIC_CASES = {
    "counter_wait": ("waited-on", 1, "has not polled.* rank 0's fi_read from rank 1, which a counter "
                                     rf"owes, .* in fi_cntr_wait {in_fabric('fi_cntr_wait(')}"),
    "bad_key": ("stuck-transfer error-completion", 0, "fi_read from rank 1.* key"),
    "counter_error": ("call-failed", 0, "transfer on a counter failed, as it learnt "
                                        rf"{in_fabric('OR_EXIT(fi_cntr_wait(')}.* check the key"),
    "blocking_cycle": ("wait-cycle", 0, rf"in fi_cq_sread {in_fabric('fi_cq_sread(')}"),
    "silent_writer": ("waited-on", 1, "holds up rank 0"),
    "stuck_in_call": ("stuck-in-call", 1, "has not returned from fi_tinject"),
    "dead_peer": ("waited-on", 1, "died.* first.* rank 0's fi_tinject to rank 1 has been refused"),
    "unreachable": ("unreachable-peer", 0, "never answered, and belongs to no recorded process"),
    "connection_refused": ("unreachable-peer", 0, r"fi_connect to 127\.0\.0\.1:\d+ .*ECONNREFUSED"),
    "connection_ignored": ("unreachable-peer", 0, "never answered.* fi_connect"),
    "receive_leak": ("growth", 0, rf"posted receives grew to \d\d\d .*{in_fabric('100 + i')}"),
    "no_descriptors": ("call-failed", 0,
                       rf"fi_cq_open {in_fabric('&another')} .* limit of 64 descriptors"),
    "enable_fails": ("call-failed", 0, "fi_enable .* no completion queue or address vector bound"),
    "registration_fails": ("call-failed", 0, "fi_mr_reg .* The key 0x1 is in use"),
    "leak_then_kill": ("growth", 0, r"registrations grew to [\d,]+ .* none was closed\. One came "
                                    rf"from fi_mr_reg {in_fabric('return fi_mr_reg(')}"),
}


@pytest.mark.parametrize("fault", FABRIC_CASES)
def test_a_libfabric_fault(job, fault):
    process = job.start(FABRIC_FAULTS, fault, libfabric="2.6")
    check_live_and_killed(job, process, 1, *FABRIC_CASES[fault])


@pytest.mark.sanitized
@pytest.mark.parametrize("fault, words", [
    ("locked_memory", "64 B with 4 KiB registered, and may lock 4 KiB"),
    ("queue_too_large", "fi_cq_open .* FI_EINVAL. It asked for a queue of 8,388,608 entries")])
def test_a_limit_of_the_device_is_named(job, fault, words):
    job.run(FABRIC_FAULTS, fault, status=1, LSAN_OPTIONS="detect_leaks=0",
            FI_PROVIDER_PATH=f"{harness.HOOK_DIR}:{harness.program('mock/.libs')}")
    check(job.report(), "call-failed", 0, words)


@pytest.mark.parametrize("scene", ["failures_survived", "pool_then_kill"])
def test_what_a_program_means_to_do_is_no_finding(job, scene):
    job.run(FABRIC_FAULTS, scene, status=None)
    assert causes(job.report()) == []


def test_a_counter_shows_what_it_owes(job):
    job.start(FABRIC_FAULTS, "counter_wait", libfabric="2.6")
    state = await_pending(job, lambda state: state["waits"], 2)
    assert [rank["owed"] for rank in state["ranks"]] == [1, 0]
    assert [(entry["rank"], entry["op"], entry["peer"]) for entry in state["pending"]] == [
        (0, "fi_read", 1)]


@pytest.mark.sanitized
@pytest.mark.parametrize("scene, timed", [("lone_reads_spinning", 20), ("lone_reads_waiting", 20),
                                          ("paired_reads", 0)])
def test_a_transfer_that_is_alone_on_its_counter_is_timed(job, scene, timed):
    job.run(FABRIC_FAULTS, scene, LSAN_OPTIONS="detect_leaks=0")
    times = job.report().op("fi_read")["completion_ns"]
    assert times["samples"] == timed and (not timed or times["p50"] >= 4_900_000)


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_a_flood_that_blocks_the_way(job, mpi):
    """The depth is known a second before the hang is."""
    launcher = start(job, mpi, "flood")
    await_pending(job, lambda state: [wait["kind"] for wait in state["waits"]] ==
                  ["unreceived-messages"], 4)
    check_live_and_killed(job, launcher, 4, "unreceived-messages", 1, r"Rank 0 sent [\d,]+ messages "
                          "that rank 1 has not received, and nothing gets past them")


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_a_message_that_a_rule_dropped(job, mpi):
    (job.cwd / "rules").write_text("rule lose match op=tsend,tinject,tsenddata,tinjectdata len=48 "
                                   "then drop\n")
    launcher = start(job, mpi, "one_message", hook="perf;steer", FI_STEER_RULES=job.cwd / "rules")
    report = await_verdict(job, launcher, 4)
    check(report, "unreceived-messages", 1, r"was lost on its way.*\(lose\)")
    assert {"from": 0, "to": 1} in [{key: row[key] for key in ("from", "to")}
                                    for row in report["unreceived"] if row["bytes"] == 48]


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_ranks_are_grouped_by_stack_and_an_absent_one_is_attached_to(job, mpi):
    await_verdict(job, start(job, mpi, "absent_from_fence"), 4)
    state = pending(job, "--attach")
    inside, outside = state["stacks"]
    assert (inside["ranks"], inside["call"], inside["current"]) == ([0, 1, 2], "MPI_Win_fence", True)
    assert (outside["ranks"], outside["call"], outside["attached"]) == ([3], None, True)
    for place, line in ((inside, at("MPI_Win_fence(", after="MPI_Put(")), (outside, at("pause()"))):
        frame = place["frames"][0]
        assert frame["function"] == "absent_from_fence"
        assert re.fullmatch(line, f"at {frame['file']}:{frame['line']}")
    kill_ranks(job)
    text = job.fiscope("pending", job.dir).stdout
    assert re.search(r"Where the ranks are\n  ranks 0-2 in MPI_Win_fence at .*\n(.*\n)+"
                     r"  rank 3 last sampled in MPI_\w+ .* s earlier", text), text


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_run_ends_a_hung_job_with_its_diagnosis(job, mpi):
    run = [harness.FISCOPE, "run", "-o", job.dir, "--hang-after", "2s", "--on-hang", "kill"]
    errors = job.finish(start(job, mpi, "wrong_collective", *run, "--no-report", "--", hook=None),
                        status=124).stderr
    assert re.search(r"nothing has moved for .*rank 2 is in MPI_Bcast", errors, re.S)
    assert (job.dir / "hang.txt").read_text() in errors
    await_pending(job, lambda state: all(rank["state"] != "running" for rank in state["ranks"]))
    check(job.report(), "collective-mismatch", 2, "So it stood when the job ended")


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
@pytest.mark.parametrize("scene", ["quiet", "overlap"])
def test_a_long_computation_is_no_hang(job, mpi, scene):
    launcher = start(job, mpi, scene, harness.FISCOPE, "run", "-o", job.dir, "--hang-after", "2s",
                     "--on-hang", "kill", "--", hook=None)
    assert "nothing has moved" not in job.finish(launcher).stderr
    assert causes(job.report()) == []


@pytest.mark.parametrize("options, problem", [
    (["--on-hang", "kill"], "--on-hang needs --hang-after"),
    (["--hang-after", "5m", "--on-hang", "abort"], "takes report or kill"),
    (["--hang-after", "soon"], "--hang-after takes a time")])
def test_wrong_hang_options(job, options, problem):
    assert problem in job.fiscope("run", *options, "--", "true", status=2).stderr


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_two_ranks_in_mpi4py_recv_are_a_cycle(job, mpi):
    if job.run("/usr/bin/python3", "-c", "import mpi4py", hook=None, status=None).returncode:
        harness.missing("mpi4py")
    script = "from mpi4py.MPI import COMM_WORLD as world; world.recv(source=1 - world.rank, tag=3)"
    launcher = job.start(*mpi.launcher(2, "rerouted"), "/usr/bin/python3", "-c", script)
    check_live_and_killed(job, launcher, 2, "wait-cycle", 0, r"probe .*\(tag 3 on MPI_COMM_WORLD\)")
