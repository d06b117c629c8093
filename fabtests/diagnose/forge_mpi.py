# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Writes records with the MPI layer's blocks, for any state of any job."""

import collections

from diagnose import mpi_blocks as blocks
from diagnose.forge import SECOND, START, Record
from diagnose.mpi_blocks import ANY, LATEST_CALLS, LATEST_COLLECTIVES, NONE, SUM, WORLD, call_numbers


class Rank(Record):
    """One thread's calls on MPI_COMM_WORLD. They begin at self.now, and all but the last return."""

    def __init__(self, rank, size, exited=False, **options):
        super().__init__(rank, size, exited=exited, mpi=1, **options)
        self.size, self.now, self.finalized = size, START + SECOND, 0
        self.calls, self.collectives, self.requests, self.counts_sums = [], [], [], {}
        self.sites = collections.Counter()
        self.channels = collections.defaultdict(collections.Counter)

    def at(self, seconds):
        self.now = START + int(seconds * SECOND)
        return self

    def op(self, call, to=NONE, source=NONE, tag=0, size=4, number=0, times=1):
        self.sites[call] += times
        self.now += 1000
        return {"began": self.now, "ended": 0, "bytes": size, "number": number, "comm": WORLD,
                "site": list(self.sites).index(call) + 1, "destination": to, "send_tag": tag,
                "source": source, "receive_tag": tag, "call": call_numbers()[call]}

    def enter(self, call, **arguments):
        self.leave()
        self.calls.append(self.op(call, **arguments))
        return self

    def leave(self):
        if self.calls and not self.calls[-1]["ended"]:
            self.calls[-1]["ended"] = self.now + 1
        return self

    def send(self, to, tag=7, call="Send", size=4, times=1):
        self.enter(call, to=to, tag=tag, size=size, times=times)
        channel = self.channels[to, tag]
        channel.update(sent=times, sent_tag_sum=times * tag)
        channel["last_send_bytes"], channel["last_send_site"] = size, self.calls[-1]["site"]
        return self

    def receive(self, source, tag=7, size=4):
        return self.enter("Recv", source=source, tag=tag, size=size)

    def received(self, source, tag=7, times=1):
        self.channels[source, tag].update(received=times, received_tag_sum=times * tag)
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

    def collective(self, call="Barrier", root=NONE, size=0, reduction=0, counts_sum=0):
        self.enter(call, to=root, tag=reduction, size=size, number=len(self.collectives) + 1)
        self.counts_sums[len(self.collectives) + 1] = counts_sum
        signature = blocks.SIGNATURE(bytes=size, root=root, call=call_numbers()[call], reduction=reduction)
        self.collectives.append((signature, self.calls[-1]))
        return self

    def finalize(self):
        self.finalized = self.enter("Finalize").now
        return self

    def add_communicator(self):
        latest, digest = [blocks.COLLECTIVE()] * LATEST_COLLECTIVES, 0
        by_signature = collections.defaultdict(list)
        for number, (signature, op) in enumerate(self.collectives, 1):
            digest = hash((digest, int.from_bytes(signature, "little"))) % 2**64
            latest[number % LATEST_COLLECTIVES] = blocks.COLLECTIVE(
                signature=signature, digest=digest, began=op["began"], ended=op["ended"], site=op["site"],
                counts_sum=self.counts_sums[number])
            by_signature[signature, op["site"]].append(number)
        self.blocks.append(blocks.COMM(
            id=WORLD, key=1, rank=self.rank, size=self.size, collectives=len(self.collectives),
            name=b"MPI_COMM_WORLD", latest=b"".join(latest)))
        for (signature, site), numbers in by_signature.items():
            self.blocks.append(blocks.SIGNATURE_COUNT(
                comm=WORLD, first_site=site, signature=signature, count=len(numbers),
                first_number=numbers[0], number_sum=sum(numbers), last_site=site))

    def save(self, directory):
        add = self.blocks.append
        add(blocks.LAYER(rank=self.rank, size=self.size, init_began=START, init_ended=START + 1,
                         finalize_began=self.finalized))
        for site, (call, count) in enumerate(self.sites.items(), 1):
            add(blocks.SITE(count=count, first_call=START, id=site, thread=1, call=call_numbers()[call]))
        latest = [blocks.OP()] * LATEST_CALLS
        for number, op in list(enumerate(self.calls))[-LATEST_CALLS:]:
            latest[number % LATEST_CALLS] = blocks.OP(**op)
        add(blocks.THREAD(id=1, tid=1000 + self.rank, calls=len(self.calls), latest=b"".join(latest)))
        for awaited, op in self.requests:
            add(blocks.REQUEST(state=2, waiter=1, awaited=awaited, op=blocks.OP(**op)))
        for (peer, tag), channel in self.channels.items():
            add(blocks.CHANNEL(comm=WORLD, peer=peer, peer_in_comm=peer, tag=tag,
                               last_send_time=self.now, last_send_tag=tag, **channel))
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
