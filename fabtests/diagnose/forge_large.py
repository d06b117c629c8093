# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Writes the records of a large MPI job over libfabric, cheaply: ranks share most of their bytes.

Like one of LAMMPS, a rank's record has 100 call paths of 10 frames and 400 points of profile. It
also has 40 octaves of latencies and its latest 256 transfers. It has traded messages with each
peer both in MPI and in libfabric. Every seventh rank has 10% more work.
"""

import struct

from diagnose import forge, mpi_blocks
from diagnose.forge import DONE, SECOND, START, TRECV, TSEND, Record
from diagnose.mpi_blocks import LATEST_COLLECTIVES, WORLD, call_numbers
from sampling.mpi_records import Call, Names, Thread, site_blocks
from sampling.profiling import EPOCH

RANKS_PER_HOST, MESSAGES, BYTES, TAG, SECONDS = 64, 100, 4096, 7, 4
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


def common_blocks(names, work):
    """Returns the blocks that do not depend on the rank, and its thread."""
    frames = " ".join(f"app::level{depth}:{depth}" for depth in range(1, 10))
    calls = [Call(work, 10 - work, ("MPI_Allreduce", "MPI_Sendrecv")[site % 2], f"app::step{site}:9 {frames}")
             for site in range(100)] * SECONDS
    sites = {}
    thread = Thread(1, calls, sites, names)
    record = Record(0, 0)
    record.blocks = site_blocks(names, sites) + names.blocks() + thread.blocks(1)[1:]
    for octave in range(20):
        record.latencies(1000 << octave % 10, size=BYTES >> octave // 10).latencies(
            1000 << octave % 10, size=BYTES >> octave // 10, op=TRECV)
    for step in range(1, 40):
        record.progress(step * SECONDS / 40, step * MESSAGES // 40, BYTES)
    return b"".join(record.blocks), thread


def save_job(directory, ranks, peers_of, exited=True, unusual=None):
    """unusual maps (rank, peer) to the Peer that the rank's record has, where that is not the usual."""
    names, unusual = Names(), unusual or {}
    kinds = [common_blocks(names, work) for work in (8, 8.8)]
    usual = [b"".join(Peer(peer).blocks) for peer in range(ranks)]
    signature = mpi_blocks.SIGNATURE(bytes=8, root=mpi_blocks.NONE, call=call_numbers()["Allreduce"])
    collectives = mpi_blocks.COLLECTIVE(signature=signature, digest=1, ended=START, site=1) * LATEST_COLLECTIVES

    for rank in range(ranks):
        blocks, thread = kinds[rank % 7 == 0]
        peers = peers_of(rank, ranks)
        record = Record(rank, ranks, host=f"n{rank // RANKS_PER_HOST}", exited=exited, seconds=SECONDS,
                        epoch=EPOCH // SECOND, mpi=forge.OPEN_MPI)
        table = b"".join(TRANSFER.pack(4 * number + DONE, START + SECOND, BYTES, TAG, 0, 0, peers[number % len(peers)] + 1,
                                       (TSEND, TRECV)[number % 2], 0, 0) for number in range(32)) * 8
        record.blocks += [
            blocks, thread.blocks(1000 + rank)[0], forge.block(forge.TRANSFERS, bytes(56) + table),
            mpi_blocks.LAYER(rank=rank, size=ranks, init_began=START, init_ended=START,
                             finalize_began=thread.now * exited, finalize_ended=thread.now * exited),
            mpi_blocks.COMM(id=WORLD, key=1, rank=rank, size=ranks, collectives=200, latest=collectives)]
        about = [usual[peer] for peer in peers]
        for (own, peer), replacement in unusual.items():
            if own == rank:
                about[peers.index(peer)] = b"".join(replacement.blocks)
        record.blocks += about
        record.save(directory)
    names.save(directory)
