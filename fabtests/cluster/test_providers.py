# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Addresses and tags of other providers and MPIs: run where they can be, else forged from their sources."""

import random
import struct

import pytest
from diagnose import forge
from harness import program

ADDR_MLX, ADDR_CXI, ADDR_UCX = 8, 15, 16
MPI_OFFSET, MPICH = 3536, 2  # of the header's field
numbers = random.Random(1)


def cxi(rank):
    return ADDR_CXI, struct.pack("IH2x", (0x400 + rank // 2) << 9 | rank % 2, numbers.getrandbits(16))


def ucx(rank, addr_format=ADDR_UCX):
    return addr_format, (b"\x20" + struct.pack("Q", 0xabcd00 + rank)).ljust(90, b"\1") + numbers.randbytes(934)


def lnx(rank):
    def name(text):
        return (text.encode() + b"\0" + numbers.randbytes(64))[:64]

    return 0, (name(f"n{rank // 2}") + struct.pack("i", 1) + numbers.randbytes(4) + name("shm") +
               struct.pack("Q", 32) + f"fi_shm://{rank % 2}:0:0".encode().ljust(32, b"\0"))


@pytest.mark.sanitized
@pytest.mark.parametrize("address", [cxi, ucx, lambda rank: ucx(rank, ADDR_MLX), lnx])
def test_peers_match_although_part_of_an_address_differs(job, address):
    for rank in range(4):
        forge.Record(rank, 4, name=address(rank)).transfers(address((rank + 1) % 4)).save(job.dir)
    assert [(link["from"], link["to"]) for link in job.report()["peers"]] == [
        (rank, (rank + 1) % 4) for rank in range(4)]


@pytest.mark.parametrize("protocol_bits, tag_bits", [
    ((52, 53, 54), 31), ((53, 54), 31), ((42, 43), 20), ((43, 44), 20)])
def test_the_tags_of_other_mpich_builds(job, protocol_bits, tag_bits):
    forge.Record(0, 2, exited=False).transfers(1, op=forge.TRECV).pending(
        1, tag=16 << tag_bits | 42, ignore=sum(1 << bit for bit in protocol_bits)).save(job.dir)
    with open(job.dir / "0.fsr", "r+b") as record:
        record.seek(MPI_OFFSET)
        record.write(struct.pack("Q", MPICH))
    (entry,) = job.report()["pending"]
    assert (entry["mpi"]["tag"], entry["mpi"]["communicator"]) == (42, 16)


def test_real_lnx_gets_its_peers(job):
    job.run(program("cluster/linked"), libfabric="2.6", FI_LNX_PROV_LINKS="shm")
    report = job.report()
    assert report["ranks"][0]["provider"] == "lnx"
    assert [(link["from"], link["to"], link["count"]) for link in report["peers"]] == [(0, 0, 1)]
