# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Writes the records of a large MPI job over libfabric, cheaply: ranks share most of their bytes.

A rank's record has 100 call paths of 10 frames, as one of LAMMPS has, and the profile, marks and
samples of computing of a run of two seconds. It has traded messages with each peer both in MPI and
in libfabric, where it has 24 octaves of latencies and its latest 256 transfers. Every seventh rank
has 10% more work.
"""

import struct

from diagnose import forge, mpi_blocks
from diagnose.forge import DONE, MS, SECOND, START, TRECV, TSEND, Record
from diagnose.mpi_blocks import LATEST_COLLECTIVES, WORLD, call_numbers
from sampling.mpi_records import Call, Names, Thread, site_blocks
from sampling.profiling import EPOCH

RANKS_PER_HOST, MESSAGES, BYTES, TAG, SECONDS = 64, 100, 4096, 7, 2
TRANSFER = struct.Struct("6QIHHQ")


def everyone(rank, ranks):
    return [peer for peer in range(ranks) if peer != rank]


def stencil(rank, ranks):
    """Returns the 26 neighbours in a grid of three dimensions."""
    side = round(ranks ** (1 / 3))
    steps = [x + side * y + side * side * z for x in (-1, 0, 1) for y in (-1, 0, 1) for z in (-1, 0, 1)]
    return [(rank + step) % ranks for step in steps if step]


class Peer(Record):
    """The blocks that any other rank has about this one."""

    def __init__(self, peer, received=MESSAGES, ns=2000, size=BYTES):
        super().__init__(peer, 0)
        self.peers = {peer: peer + 1}
        self.blocks = [forge.address_block(forge.PEER, peer + 1, forge.address_of(peer)), mpi_blocks.CHANNEL(
            comm=WORLD, peer=peer, peer_in_comm=peer, tag=TAG, sent=MESSAGES, sent_bytes=MESSAGES * size,
            received=received, received_bytes=received * BYTES, sent_tag_sum=MESSAGES * TAG,
            received_tag_sum=received * TAG, last_send_time=START + SECONDS * SECOND, last_send_bytes=BYTES,
            last_send_site=1, last_send_tag=TAG)]
        self.transfers(peer, MESSAGES, size, tag=TAG, ns=ns).transfers(peer, received, BYTES, TRECV, tag=TAG)


def libfabric_blocks():
    record = Record(0, 0)
    record.blocks = []
    for octave in range(24):
        record.latencies(1000 << octave // 2, size=BYTES, op=(TSEND, TRECV)[octave % 2])
    for step in range(1, 40):
        record.progress(step * SECONDS / 40, step * MESSAGES // 40, BYTES)
    return b"".join(record.blocks)


def marks_block(level, work):
    steps = [(mark + 1) << level for mark in range(mpi_blocks.MARKS_PER_LEVEL)]
    return mpi_blocks.MARKS(thread=1, level=level, marks=b"".join(
        mpi_blocks.MARK(time=START + step * 10 * MS, calls=step, bytes=8 * step, inside_ns=int(step * (10 - work) * MS))
        for step in steps))


def profile_of(names, work):
    """Returns a rank's thread, and the other blocks of its profile. Each call is 10 ms after the last."""
    callers = " ".join(f"app::level{depth}:{depth}" for depth in range(1, 10))
    calls = [Call(work, 10 - work, ("MPI_Allreduce", "MPI_Sendrecv")[site % 2], f"app::step{site}:9 {callers}",
                  code={f"app::kernel{site % 10}:3 app::step{site}:8": work}) for site in range(100)] * SECONDS
    sites = {}
    thread = Thread(1, calls, sites, names)
    # A process samples the visits of only its few longest sites.
    thread.visits = dict(list(thread.visits.items())[:4])
    marks = [marks_block(level, work) for level in range(3)]
    return thread, b"".join(site_blocks(names, sites) + names.blocks() + thread.blocks(0)[1:] + marks)


def save_job(directory, ranks, peers_of, exited=True, unusual=None):
    """unusual maps (rank, peer) to the Peer that the rank's record has, where that is not the usual."""
    names, unusual = Names(), unusual or {}
    profiles, libfabric = [profile_of(names, work) for work in (8, 8.8)], libfabric_blocks()
    usual = [b"".join(Peer(peer).blocks) for peer in range(ranks)]
    signature = mpi_blocks.SIGNATURE(bytes=8, root=mpi_blocks.NONE, call=call_numbers()["Allreduce"])
    collectives = mpi_blocks.COLLECTIVE(signature=signature, digest=1, ended=START, site=1) * LATEST_COLLECTIVES

    for rank in range(ranks):
        thread, profile = profiles[rank % 7 == 0]
        peers = peers_of(rank, ranks)
        record = Record(rank, ranks, host=f"n{rank // RANKS_PER_HOST}", exited=exited, seconds=SECONDS,
                        epoch=EPOCH // SECOND, mpi=forge.OPEN_MPI)
        table = b"".join(TRANSFER.pack(4 * number + DONE, START + SECOND, BYTES, TAG, 0, 0, peers[number % len(peers)] + 1,
                                       (TSEND, TRECV)[number % 2], 0, 0) for number in range(32)) * 8
        record.blocks += [libfabric, forge.block(forge.TRANSFERS, bytes(56) + table), mpi_blocks.LAYER(
            rank=rank, size=ranks, init_began=START, init_ended=START, finalize_began=thread.now * exited,
            finalize_ended=thread.now * exited)]
        # In real records too, the names end some 30 KiB from the start.
        names_end = 4096 + sum(map(len, record.blocks))
        record.blocks += [profile, thread.head(1000 + rank), mpi_blocks.COMM(
            id=WORLD, key=1, rank=rank, size=ranks, collectives=200, latest=collectives)]
        about = [usual[peer] for peer in peers]
        for (own, peer), replacement in unusual.items():
            if own == rank:
                about[peers.index(peer)] = b"".join(replacement.blocks)
        record.blocks += about
        record.save(directory, names_end)
    names.save(directory)
