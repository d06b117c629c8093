# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Writes the MPI layer's blocks as src/record/mpi.h lays them out, for any state of any job."""

import collections
import functools
import re
import struct
import subprocess
from pathlib import Path

from diagnose.forge import SECOND, START, Record, block

SOURCES = Path(__file__).resolve().parents[2] / "src/record"
ANY, NONE = -2, -1
WORLD, LATEST_COLLECTIVES, LATEST_CALLS, SUM = 1, 16, 32, 3


@functools.cache
def call_numbers():
    names = subprocess.check_output(
        ["cpp", "-P", "-DMPI_CALL(name,...)=name", "-DMPI_CALL_C=MPI_CALL", SOURCES / "mpi_calls.def"],
        text=True).split()
    return {name: number for number, name in enumerate(names, 1)}


@functools.cache
def block_type(name):
    return re.findall(r"^\tBLOCK_(\w+),", (SOURCES / "format.h").read_text(), re.M).index(name)


class Rank(Record):
    """One thread's calls on MPI_COMM_WORLD. They begin at self.now, and all but the last return."""

    def __init__(self, rank, size, exited=False, **options):
        super().__init__(rank, size, exited=exited, mpi=1, **options)
        self.size, self.now, self.finalized = size, START + SECOND, 0
        self.calls, self.collectives, self.requests = [], [], []
        self.sites = collections.Counter()
        self.channels = collections.defaultdict(collections.Counter)

    def at(self, seconds):
        self.now = START + int(seconds * SECOND)
        return self

    def op(self, call, to=NONE, source=NONE, tag=0, size=4, number=0, times=1):
        self.sites[call] += times
        self.now += 1000
        return [self.now, 0, size, number, list(self.sites).index(call) + 1, WORLD, to, tag, source, tag,
                call_numbers()[call], 0, 0]

    def enter(self, call, **arguments):
        self.leave()
        self.calls.append(self.op(call, **arguments))
        return self

    def leave(self):
        if self.calls and not self.calls[-1][1]:
            self.calls[-1][1] = self.now + 1
        return self

    def send(self, to, tag=7, call="Send", size=4, times=1):
        self.enter(call, to=to, tag=tag, size=size, times=times)
        channel = self.channels[to, tag]
        channel.update(sent=times, sent_tags=times * tag)
        channel["size"], channel["site"] = size, self.calls[-1][4]
        return self

    def receive(self, source, tag=7, size=4):
        return self.enter("Recv", source=source, tag=tag, size=size)

    def received(self, source, tag=7, times=1):
        self.channels[source, tag].update(received=times, received_tags=times * tag)
        return self.enter("Recv", source=source, tag=tag, times=times).leave()

    def irecv(self, source, tag=7):
        self.requests.append([0, self.enter("Irecv", source=source, tag=tag).leave().calls[-1]])
        return self

    def wait(self, call, sources, tag=7):
        for source in sources:
            self.irecv(source, tag)
        self.enter(call, number=len(sources))
        for request in self.requests[-len(sources):]:
            request[0] = self.now
        return self

    def collective(self, call="Barrier", root=NONE, size=0, reduction=0):
        self.enter(call, to=root, tag=reduction, size=size, number=len(self.collectives) + 1)
        self.collectives.append((struct.pack("QiHH", size, root, call_numbers()[call], reduction),
                                 self.calls[-1]))
        return self

    def finalize(self):
        self.finalized = self.enter("Finalize").now
        return self

    def add(self, name, body):
        self.blocks.append(block(block_type(name), body))

    def add_communicator(self):
        latest, digest, tallies = [bytes(48)] * LATEST_COLLECTIVES, 0, collections.defaultdict(list)
        for number, (signature, op) in enumerate(self.collectives, 1):
            digest = hash((digest, int.from_bytes(signature, "little"))) % 2**64
            latest[number % LATEST_COLLECTIVES] = signature + struct.pack("3QI4x", digest, *op[:2], op[4])
            tallies[signature, op[4]].append(number)
        self.add("MPI_COMM", struct.pack("IIQIIiiiiQI76s", WORLD, 0, 1, 0, 0, self.rank, self.size, 0, 0,
                                         len(self.collectives), 0, b"MPI_COMM_WORLD") + b"".join(latest))
        for (signature, site), numbers in tallies.items():
            self.add("MPI_TALLY", struct.pack("II16s3QI", WORLD, site, signature, len(numbers),
                                              numbers[0], sum(numbers), site))

    def save(self, directory):
        pack_op = struct.Struct("4QIIiiiiHHI").pack
        self.add("MPI_LAYER", struct.pack("IIii6Q184x", 0, 0, self.rank, self.size, START, START + 1,
                                          self.finalized, 0, 0, 0))
        for site, (call, count) in enumerate(self.sites.items(), 1):
            self.add("MPI_SITE", struct.pack("Q88xQIIHHI", count, START, site, 1, call_numbers()[call], 0, 0))
        latest = [bytes(64)] * LATEST_CALLS
        for number, op in list(enumerate(self.calls))[-LATEST_CALLS:]:
            latest[number % LATEST_CALLS] = pack_op(*op)
        self.add("MPI_THREAD", struct.pack("IiQ104x", 1, 1000 + self.rank, len(self.calls)) + b"".join(latest))
        for awaited, op in self.requests:
            self.add("MPI_REQUEST", struct.pack("IIQ40x", 2, 1, awaited) + pack_op(*op))
        for (peer, tag), channel in self.channels.items():
            self.add("MPI_CHANNEL", struct.pack(
                "Iiii8QIi32x", WORLD, peer, peer, tag, channel["sent"], 0, channel["received"], 0,
                channel["sent_tags"], channel["received_tags"], self.now, channel["size"], channel["site"], tag))
        self.add_communicator()
        super().save(directory)


# What a rank of so many does last.
HANGS = {
    "one cycle": lambda rank, ranks: rank.receive((rank.rank + 1) % ranks, 8),
    "cycles of two": lambda rank, ranks: rank.receive(rank.rank ^ 1, 8),
    "a chain to an absent rank": lambda rank, ranks: rank.rank and rank.receive(rank.rank - 1, 8),
    "every second rank absent": lambda rank, ranks: rank.rank % 2 and rank.receive(rank.rank - 1, 8),
    "half absent from a barrier": lambda rank, ranks: rank.rank % 2 and rank.collective(),
    "one in another collective": lambda rank, ranks: rank.collective("Barrier" if rank.rank else "Bcast"),
    "all wait for any source": lambda rank, ranks: rank.receive(ANY, 8),
    "one waits for all with the wrong tag": lambda rank, ranks: (
        rank.send(0, 9, "Ssend") if rank.rank else rank.wait("Waitall", range(1, ranks), 8)),
}


def hung_job(directory, ranks, hang):
    """Each rank has made 20 collectives, has traded 128 messages with 8 neighbours, and was killed."""
    for number in range(ranks):
        rank = Rank(number, ranks, host=f"n{number // 50}")
        for peer in [(number + step) % ranks for step in (-4, -3, -2, -1, 1, 2, 3, 4)]:
            rank.send(peer, times=16).received(peer, times=16)
        for _ in range(20):
            rank.collective("Allreduce", size=8, reduction=SUM)
        HANGS[hang](rank.leave(), ranks)
        rank.with_history(ranks).save(directory)
