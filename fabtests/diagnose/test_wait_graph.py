# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The diagnosis on made-up states of MPI jobs, which were killed after 10 s unless a test says otherwise."""

import random
import struct

import harness
import pytest
from diagnose import forge, forge_mpi
from diagnose.diagnosis import causes, pending
from diagnose.forge_mpi import Rank
from diagnose.mpi_blocks import ANY, SUM

pytestmark = pytest.mark.sanitized


def test_the_graph_agrees_with_its_definition(job):
    without, with_one, with_several = map(int, job.run(
        harness.program("diagnose/wait_graph_properties"), hook=None).stdout.split())
    assert min(without, with_one, with_several) > 1000


def judge(job, *ranks):
    for rank in ranks:
        rank.save(job.dir)
    return pending(job)["waits"]


def brief(waits):
    return [(wait["kind"], wait["ranks"]) for wait in waits]


def draw_state(dice, size):
    """Returns the ranks, and for each one that waits, all or any, and whom it needs."""
    calls = dice.choices(["outside", "Finalize", "Recv", "any source", "Ssend", "Waitall", "Waitany", "Barrier"],
                         [3, 1, 3, 1, 2, 2, 2, 2], k=size)
    ranks, needs = [Rank(number, size) for number in range(size)], {}
    for number, (rank, call) in enumerate(zip(ranks, calls)):
        peers = dice.sample(range(size), dice.randint(1, 2) if "Wait" in call else 1)
        rank.irecv(dice.randrange(size), tag=99)
        if call == "Finalize":
            rank.finalize()
        elif call == "Ssend":
            needs[number] = all, peers
            rank.send(peers[0], 8, call)
        elif call == "Barrier":
            needs[number] = all, [other for other in range(size) if calls[other] != call]
            rank.collective()
        elif call == "any source":
            needs[number] = any, range(size)
            rank.receive(ANY)
        elif call != "outside":
            needs[number] = any if call == "Waitany" else all, peers
            rank.receive(peers[0]) if call == "Recv" else rank.wait(call, peers)
    return ranks, needs, {number for number in range(size) if calls[number] == "outside"}


@pytest.mark.parametrize("first_seed", range(0, 200, 100))
def test_a_deadlock_is_proven_exactly_where_some_rank_can_never_go_on(job, first_seed):
    outcomes = set()
    for seed in range(first_seed, first_seed + 100):
        dice = random.Random(seed)
        ranks, needs, outside = draw_state(dice, dice.randint(2, 6))
        released = set(outside)
        for _ in ranks:
            released |= {rank for rank, (rule, peers) in needs.items()
                         if rule(peer in released for peer in peers)}
        job.dir = job.cwd / str(seed)
        waits = judge(job, *ranks)
        proven = [wait for wait in waits if wait["proven"]]
        assert bool(proven) == bool(set(needs) - released), (seed, waits)
        assert not any(set(wait["ranks"][:1]) & released for wait in proven), (seed, waits)
        assert all(set(wait["ranks"]) <= outside for wait in waits if wait["certain"]
                   and wait["kind"] != "collective-mismatch"), (seed, waits)
        outcomes.add(bool(proven))
    assert outcomes == {False, True}


@pytest.mark.parametrize("hang, expected", zip(forge_mpi.HANGS, [
    ("wait-cycle", 0, 1), ("wait-cycle", 0, 20), ("waited-on", 0, 1), ("waited-on", 0, 20),
    ("waited-on", 0, 1), ("collective-mismatch", 0, 1), ("all-waiting", 0, 1), ("unreceived-messages", 0, 1)]))
def test_the_hangs_of_the_benchmark_are_what_they_say(job, hang, expected):
    forge_mpi.hung_job(job.dir, 40, hang)
    waits = pending(job)["waits"]
    assert (waits[0]["kind"], waits[0]["ranks"][0], len(waits)) == expected


@pytest.mark.parametrize("tag", [8, 507])
def test_how_far_a_tag_is_off_decides_nothing(job, tag):
    (wait,) = judge(job, Rank(0, 2).send(1, tag).collective(), Rank(1, 2).receive(0, 7))
    assert (wait["kind"], wait["ranks"], wait["certain"]) == ("unreceived-messages", [1, 0], False)


@pytest.mark.parametrize("sent, awaited, first", [(8, 7, 0), (7, 8, 1)])
def test_the_tag_that_the_job_has_never_received_comes_first(job, sent, awaited, first):
    (wait,) = judge(job, Rank(0, 2).send(1, times=60).send(1, sent).collective(),
                    Rank(1, 2).received(0, times=60).receive(0, awaited))
    assert (wait["ranks"][0], wait["certain"]) == (first, False) and "nothing like it" in wait["text"]


def test_tags_are_mentioned_only_beside_one_that_differs(job):
    (wait,) = judge(job, Rank(0, 2).receive(1), Rank(1, 2).receive(0))
    assert "tags" not in wait["text"] and "do not show which" in wait["text"]


@pytest.mark.parametrize("steps, first, words", [(5, 2, "left out the MPI_Barrier"), (4, 0, "do not show")])
def test_a_rank_that_is_absent_from_a_collective_is_blamed_only_if_it_is_ahead(job, steps, first, words):
    """In the fifth step the others wait in the barrier. Rank 2 is in the sixth, or still in the fifth."""
    ranks = [Rank(number, 3).received(number, times=5).collective() for number in range(2)]
    (wait,) = judge(job, *ranks, Rank(2, 3).received(0, times=steps).receive(0))
    assert (wait["kind"], wait["ranks"][0]) == ("wait-cycle", first) and words in wait["text"]


def test_a_request_that_has_its_message_is_no_wait(job):
    """Rank 1 has sent, and left MPI; rank 2 has left it without sending."""
    assert brief(judge(job, Rank(0, 3).wait("Waitall", [1, 2]), Rank(1, 3).send(0).leave(),
                       Rank(2, 3).irecv(0))) == [("waited-on", [2])]


def test_a_rank_that_has_finalized_and_stopped_polling_is_no_fault_of_the_network(job):
    sender = Rank(0, 2).send(1).pending(1, forge.WRITE)
    (wait,) = judge(job, sender, Rank(1, 2, last_poll=2).irecv(0).finalize().leave())
    assert (wait["kind"], wait["ranks"], wait["proven"]) == ("waited-on", [1], False)


def test_one_message_ends_only_one_of_two_equal_receives(job):
    assert brief(judge(job, Rank(0, 2).wait("Waitall", [1, 1]), Rank(1, 2).send(0).receive(0))) == [
        ("wait-cycle", [0, 1])]


@pytest.mark.parametrize("awaited, other", [(1, 2), (2, 1)])
def test_an_open_wildcard_can_have_taken_any_message(job, awaited, other):
    ranks = [Rank(number, 3) for number in range(3)]
    ranks[0].irecv(ANY).receive(awaited)
    ranks[awaited].send(0).receive(0)
    ranks[other].send(0).collective()
    (wait,) = judge(job, *ranks)
    assert (wait["ranks"][0], wait["proven"]) == (0, True) and "MPI_Irecv has a wildcard" in wait["text"]


@pytest.mark.parametrize("size, times", [(1 << 30, 1), (4, 2)])
def test_a_wildcard_is_not_blamed_for_a_long_message_or_one_of_two(job, size, times):
    waits = judge(job, Rank(0, 3).irecv(ANY).receive(2), Rank(1, 3).send(0).collective(),
                  Rank(2, 3).send(0, size=size, times=times).receive(0))
    assert brief(waits) == [("all-waiting", [])]


@pytest.mark.parametrize("wildcard", ["any_source_site", "any_tag_site"])
@pytest.mark.parametrize("sender, tag, covered_by", [(2, 7, "any_source_site"), (1, 8, "any_tag_site")])
def test_an_earlier_wildcard_is_named_only_if_it_matches_the_message_left(job, wildcard, sender, tag, covered_by):
    ranks = [Rank(0, 3).received(1, times=2).receive(1), Rank(1, 3).send(0, times=2), Rank(2, 3)]
    ranks[0].channels[1, 7][wildcard] = 1
    ranks[sender].send(0, tag)
    (wait,) = judge(job, ranks[0], ranks[1].collective(), ranks[2].collective())
    assert wait["kind"] == "unreceived-messages" and ("wildcard" in wait["text"]) == (wildcard == covered_by)


@pytest.mark.parametrize("sums, expected", [
    ((9, 2**32 - 7), "all-waiting"), ((9, 2**32 - 5), "collective-mismatch"), ((9, 0), "all-waiting")])
def test_a_collective_that_all_have_entered_may_have_wrong_counts(job, sums, expected):
    """The lowest bit of a sum says that it is known."""
    judge(job, Rank(0, 2, seconds=15).collective("Gatherv", 0, counts_sum=sums[0]),
          Rank(1, 2, seconds=15).collective("Gatherv", 0, counts_sum=sums[1]).collective())
    assert [(cause["id"], cause["ranks"]) for cause in causes(job.report())] == [(expected, [])]


@pytest.mark.parametrize("others_wait, expected", [(True, [("waited-on", [1])]), (False, [])])
def test_a_record_that_ends_with_mpi_finalize_gives_no_time_of_death(job, others_wait, expected):
    """All ranks were killed together. The heartbeat of rank 1 had stopped with its MPI."""
    ranks = [Rank(0, 3).irecv(2), Rank(1, 3, seconds=2).finalize().leave(), Rank(2, 3).irecv(0)]
    ranks[1].fields[0] |= forge.IDLE
    if others_wait:
        ranks[0].receive(1)
    judge(job, *ranks)
    found = causes(job.report())
    assert [(cause["id"], cause["ranks"]) for cause in found] == expected
    assert all("has called MPI_Finalize" in cause["text"] for cause in found)


def test_a_rank_whose_abort_returned_is_still_named(job):
    judge(job, Rank(0, 2).at(9.9).collective(), Rank(1, 2).at(9.9).enter("Abort").collective())
    (job.dir / "launcher.status").write_text("255\n")
    (cause,) = causes(job.report())
    assert cause["ranks"] == [1] and "called MPI_Abort" in cause["text"] and "signal" not in cause["text"]


def test_a_server_whose_clients_compute_is_not_hung(job):
    assert judge(job, Rank(0, 3).receive(ANY), Rank(1, 3).irecv(0), Rank(2, 3).irecv(0)) == []


def test_a_rank_in_a_broadcast_may_need_only_its_root(job):
    """Rank 2 waits for rank 0, which is no deadlock: rank 0 goes on once the root has come."""
    waits = judge(job, Rank(0, 3).collective("Bcast", 1), Rank(1, 3).irecv(0), Rank(2, 3).receive(0))
    assert brief(waits) == [("waited-on", [1])] and not waits[0]["proven"]


@pytest.mark.parametrize("read_at, expected", [(3, []), (10, [("wait-cycle", [0, 1])])])
def test_ranks_that_were_not_seen_to_wait_together_are_no_deadlock(job, read_at, expected):
    """Each rank's record is a copy from a running node, and rank 1 began to wait at 5 s."""
    ranks = [Rank(number, 2, seconds=seconds, published_every=3600, epoch=int(harness.SESSION_START) - 20)
             for number, seconds in enumerate([read_at, 10])]
    judge(job, ranks[0].receive(1), ranks[1].at(5).receive(0))
    assert [(cause["id"], cause["ranks"]) for cause in causes(job.report())] == expected


@pytest.mark.parametrize("seconds, size, expected", [
    (5, 8, []), (15, 8, ["all-waiting"]), (15, 1 << 30, []), (65, 1 << 30, ["all-waiting"])])
def test_a_collective_that_all_have_entered_may_only_be_slow(job, seconds, size, expected):
    judge(job, *[Rank(number, 3, seconds=seconds).collective("Alltoall", size=size) for number in range(3)])
    assert [cause["id"] for cause in causes(job.report())] == expected


@pytest.mark.parametrize("number", [1, 30, 55])
@pytest.mark.parametrize("odd, words", [({"size": 16}, "with 16 bytes"), ({"reduction": 1}, "with MPI_MAX"),
                                        ({"root": 2}, "with root 2"), ({"call": "Gather"}, "MPI_Gather")])
def test_a_disagreement_is_found_by_its_number_after_the_job_has_ended(job, number, odd, words):
    ranks = [Rank(rank, 4, exited=True) for rank in range(4)]
    for rank in ranks:
        for step in range(1, 61):
            usual = {"call": "Reduce", "root": step % 2, "size": 8, "reduction": SUM}
            rank.collective(**usual | (odd if (rank.rank, step) == (2, number) else {}))
        rank.finalize().leave().save(job.dir)
    (cause,) = causes(job.report())
    assert (cause["id"], cause["ranks"]) == ("collective-mismatch", [2])
    assert f"number {number} on MPI_COMM_WORLD" in cause["text"] and words in cause["text"]


def test_an_old_disagreement_is_found_between_ranks_that_are_not_level(job):
    for number in range(4):
        rank = Rank(number, 4).at(9.9)
        for step in range(1, 60 + 2 * number):
            rank.collective("Reduce", 0, 8, 1 if (number, step) == (1, 9) else SUM)
        rank.save(job.dir)
    (cause,) = causes(job.report())
    assert "number 9 " in cause["text"] and "rank 1 called MPI_Reduce with MPI_MAX, but ranks 0, 2-3" in cause["text"]


def test_an_earlier_run_in_the_directory_is_not_waited_for(job):
    for number in range(2):
        Rank(number, 2, exited=True, job="first", epoch=1_600_000_000).collective().finalize().save(job.cwd / "old")
    job.dir.mkdir()
    for path in (job.cwd / "old").iterdir():
        path.rename(job.dir / f"old{path.name}")
    waits = judge(job, Rank(0, 2).collective("Bcast", 1), Rank(1, 2).irecv(0))
    assert brief(waits) == [("waited-on", [1])] and not waits[0]["proven"]


@pytest.mark.parametrize("status, lead, expected", [
    (None, 0.01, [[2]]), (None, 0, []), (139, 0, [[2]]), (137, 0, [[2]]), (-1, 0.01, [])])
def test_the_rank_that_never_entered_the_last_collective(job, status, lead, expected):
    """With no lead and no status it was only late when the job was killed; -1 is an interrupt."""
    for number in range(4):
        rank = Rank(number, 4, seconds=10 - lead * (number == 2)).at(9.9).collective().leave()
        (rank if number == 2 else rank.collective()).save(job.dir)
    if status:
        (job.dir / "launcher.status").write_text(f"{status}\n")
    found = causes(job.report())
    assert [cause["ranks"] for cause in found] == expected
    assert all("never entered" in cause["text"] and ("memory" in cause["text"]) == (status == 137)
               for cause in found)


@pytest.mark.parametrize("status, lead, expected", [(139, 0.04, [2]), (139, 0.015, []), (137, 0.04, [])])
def test_of_several_ranks_that_computed_the_one_that_missed_a_tick_crashed(job, status, lead, expected):
    """A kill from outside may reach the ranks in any order."""
    judge(job, *[Rank(number, 4, seconds=10 - lead * (number == 2)).at(9.9).collective().leave()
                 for number in range(4)])
    (job.dir / "launcher.status").write_text(f"{status}\n")
    assert [(cause["id"], cause["ranks"]) for cause in causes(job.report())] == [("died-first", expected)]


@pytest.mark.parametrize("lead, words", [(0.04, "It probably failed"), (0, "killed from outside")])
def test_a_rank_that_all_the_others_outlived_was_not_killed_with_them(job, lead, words):
    ranks = [Rank(number, 3, seconds=10 - lead * (number == 2)).at(9.9).collective().leave() for number in range(3)]
    judge(job, ranks[0].collective(), ranks[1].collective(), ranks[2])
    (job.dir / "launcher.status").write_text("255\n")
    (cause,) = causes(job.report())
    assert cause["ranks"] == [2] and words in cause["text"]


@pytest.mark.parametrize("neighbour_lives_until, first", [(10.2, 2), (10, 0)])
def test_a_rank_that_mpi_ended_may_have_lost_its_peer(job, neighbour_lives_until, first):
    """Rank 2 fell silent a tick before rank 0 exited. If its whole host did, the launcher killed it."""
    ranks = [Rank(0, 4, seconds=10, exited=True, exit_status=14, host="a"), Rank(1, 4, seconds=10.2, host="a"),
             Rank(2, 4, seconds=9.99, host="b"), Rank(3, 4, seconds=neighbour_lives_until, host="b")]
    for rank in ranks:
        rank.at(9.9).collective().leave()
    judge(job, ranks[0].collective(), ranks[1].collective(), ranks[2], ranks[3].collective())
    (job.dir / "launcher.status").write_text("14\n")
    assert [(cause["id"], cause["ranks"]) for cause in causes(job.report())] == [("died-first", [first])]


def test_a_rank_in_a_call_whose_peers_are_not_recorded_is_not_called_certain(job):
    (wait,) = judge(job, Rank(0, 2).enter("Comm_create_group"), Rank(1, 2).collective())
    assert (wait["kind"], wait["ranks"], wait["certain"]) == ("stuck-in-call", [0], False)


def test_a_crash_that_no_record_places_still_has_a_finding(job):
    judge(job, *[Rank(number, 3).at(9.9).collective() for number in range(3)])
    (job.dir / "launcher.status").write_text("139\n")
    assert [(cause["id"], cause["ranks"]) for cause in causes(job.report())] == [("died-first", [])]


def test_mangled_mpi_blocks_are_judged_or_refused(job):
    """A seeded property test: whatever words of them are changed, the diagnosis does not crash."""
    for seed in range(60):
        dice = random.Random(seed)
        job.dir = job.cwd / str(seed)
        for rank in draw_state(dice, 4)[0]:
            rank.save(job.dir)
        for path in sorted(job.dir.iterdir())[1:]:
            data = bytearray(path.read_bytes())
            for at in dice.sample([at for at in range(4096, len(data), 4) if at % 64 > 4], 40):
                data[at:at + 4] = struct.pack("i", dice.choice([0, 1, 2, 3, 40, -1, -2, -3, 2**31 - 1]))
            path.write_bytes(data)
        assert "Who waits for whom" in job.fiscope("pending", job.dir).stdout
