# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Runs a model of an MPI program, so that its waits follow from its work as in a real job.

A program is a generator of one rank's steps: dictionaries of computing, and calls."""

import collections

from diagnose import mpi_blocks
from sampling.mpi_records import CALLS, NONE, Call

Step = collections.namedtuple("Step", "name line transfer_ms members sends receives local_ms",
                              defaults=[0, (), (), (), 0])


def compute(**ms):
    return {name if name == "blocked" else f"app::{name}:7 app::main:3": own for name, own in ms.items() if own > 0}


def collective(line, members, transfer_ms=0.05):
    return Step("MPI_Allreduce", line, transfer_ms, members=members)


def exchange(line, peers, transfer_ms=0.05):
    return Step("MPI_Sendrecv", line, transfer_ms, sends=peers, receives=peers)


def send(line, peer):
    return Step("MPI_Send", line, 0.01, sends=[peer])


def receive(line, peer):
    return Step("MPI_Recv", line, 0.01, receives=[peer])


def write_file(line, ms):
    return Step("MPI_File_write_at", line, local_ms=ms)


class Simulation:
    def __init__(self, program, size, cured=False, perfect_network=False):
        self.calls, self.run_ms, self.perfect_network = [[] for _ in range(size)], 0, perfect_network
        self.messages, self.arrivals = collections.defaultdict(collections.deque), collections.defaultdict(list)
        self.uses = [collections.Counter() for _ in range(size)]
        ranks = [self.run(rank, program(rank, size, cured)) for rank in range(size)]
        while ranks := [rank for rank in ranks if next(rank, True) is None]:
            pass

    def partners(self, rank):
        """Returns the options of forge_mpi_job() that record a rank's peers and communicators."""
        uses = self.uses[rank]
        call = mpi_blocks.COLLECTIVE(signature=mpi_blocks.SIGNATURE(call=CALLS["MPI_Allreduce"]), began=1, ended=2)
        peers = sorted({partner for use, partner in uses if use != "collectives"})
        return {"channels": [(peer, 0, uses["sent", peer], 0, uses["received", peer], 0) for peer in peers],
                "more_blocks": [mpi_blocks.COMM(
                    id=10 + number, key=1 + members.start + (len(self.uses) - len(members) << 16),
                    rank=rank - members.start, size=len(members), collectives=count,
                    latest=call * mpi_blocks.LATEST_COLLECTIVES)
                    for number, ((use, members), count) in enumerate(uses.items()) if use == "collectives"]}

    def run(self, rank, steps):
        """Yields whenever the rank has to wait for another."""
        now, code, numbers = 0, collections.Counter(), collections.Counter()
        for step in [*steps, Step("MPI_Finalize", 99)]:
            if isinstance(step, dict):
                code.update(step)
                continue
            began = ended = now + sum(code.values())
            numbers[step.members] += 1
            self.uses[rank].update([("sent", peer) for peer in step.sends] + [("received", peer) for peer in step.receives] +
                                   [("collectives", step.members)] * bool(step.members))
            arrivals = self.arrivals[step.members or rank, numbers[step.members]]
            arrivals.append(began)
            for peer in step.sends:
                self.messages[rank, peer].append(began)
            while len(arrivals) < len(step.members) or not all(self.messages[peer, rank] for peer in step.receives):
                yield
            ended = max(arrivals + [self.messages[peer, rank].popleft() for peer in step.receives])
            ended += step.local_ms + step.transfer_ms * (not self.perfect_network)
            self.calls[rank].append(Call(began - now, ended - began, step.name, f"app::solve:{step.line} app::main:5",
                                         peer=[NONE, *step.receives][-1], code=code, comm_size=len(step.members)))
            now, code = ended, collections.Counter()
        self.run_ms = max(self.run_ms, now)
