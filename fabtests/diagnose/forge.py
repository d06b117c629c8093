# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Writes records as src/record/format.h lays them out, for jobs that no test machine can run."""

import functools
import socket
import struct

MS = 1_000_000
SECOND = 1000 * MS
START = 5 * SECOND
TRECV, TSEND, WRITE = 10, 13, 22
SOCKADDR_IN, SOCKADDR_IN6, ADDR_STR = 2, 3, 9
COUNTS, OCTAVE, TRANSFERS, PEER, NAME, DOMAIN, ERROR = range(1, 8)
STALL, GAP, PROGRESS, PORT_COUNTER, RULE = 8, 9, 11, 13, 14
PENDING, DONE = 1, 2
OPEN_MPI, ALLREDUCE, BCAST = 1, -12, -17
VERSION, FROM_FORMAT1 = 3, 1 << 9
IDLE = 1 << 8
HEADER = struct.Struct("8sIIQQiiiiQQQIIQQQQQ1088x72s96s24s16s64s512s")
STATUS_KNOWN, OPENED_ENDPOINTS = 0x100, 136


def block(kind, body):
    size = (len(body) + 8 + 63) // 64 * 64
    return struct.pack("II", kind, size) + body.ljust(size - 8, b"\0")


def ipv4(host, port, padding=bytes(8)):
    return SOCKADDR_IN, (struct.pack("H", socket.AF_INET) + struct.pack("!H", port) +
                         socket.inet_aton(host) + padding)


def ipv6(host, port):
    return SOCKADDR_IN6, (struct.pack("H", socket.AF_INET6) + struct.pack("!HI", port, 0) +
                          socket.inet_pton(socket.AF_INET6, host) + bytes(4))


def text_address(text):
    return ADDR_STR, text.encode() + b"\0"


@functools.cache
def address_of(rank):
    return ipv4(socket.inet_ntoa(struct.pack("!I", 0x0a000001 + rank)), 4000)


@functools.cache
def address_block(kind, number, address):
    addr_format, data = address
    return block(kind, struct.pack("IIQII", number, addr_format, number, len(data), 0) + data)


def bucket_of(ns):
    shift = max(ns.bit_length() - 7, 0)
    return shift * 64 + (ns >> shift)


def subject(op, size, peer=0):
    return struct.pack("BBBBI", op, 0, (size - 1).bit_length() + 1 if size else 0, 0, peer)


class Record:
    """One process. A peer is a rank, or an address from one of the functions above."""

    def __init__(self, rank, size, name=None, host=None, command="solver", job="job", exited=True,
                 seconds=10, last_poll=None, published_every=0, epoch=1_700_000_000, mpi=0,
                 version=VERSION, provider=b"verbs;ofi_rxm", exit_status=None, endpoints=0, signal=0):
        self.exit_status, self.endpoints, self.signal = exit_status, endpoints, signal
        self.rank, self.peers, self.mpi, self.version = rank, {}, mpi, version
        end = START + int(seconds * SECOND)
        # Format 1 is written as the reader converts it.
        self.fields = [int(exited) | FROM_FORMAT1 * (version == 1), rank, size, 0, 1000 + rank,
                       START, end, epoch * SECOND, 0, published_every,
                       end if last_poll is None else START + last_poll * SECOND, 0, 0, 0, 0,
                       (host or f"n{rank}").encode(errors="surrogateescape"), job.encode(), b"tsc",
                       b"", b"perf", command.encode(errors="surrogateescape")]
        self.blocks = [address_block(NAME, 0, name or address_of(rank)),
                       block(DOMAIN, struct.pack("Q64s112s", 0, provider, b"mlx5_0"))]

    def peer_id(self, peer):
        if peer is not None and peer not in self.peers:
            self.peers[peer] = len(self.peers) + 1
            self.blocks.append(address_block(
                PEER, self.peers[peer], address_of(peer) if isinstance(peer, int) else peer))
        return self.peers.get(peer, 0)

    def transfers(self, peer, count=100, size=64, op=TSEND, ns=2000, least=None, stretch=0,
                  eagain=0, errors=0, rounds=15, tag=0):
        self.blocks.append(block(COUNTS, subject(op, size, self.peer_id(peer)) + struct.pack(
            "12QBBHHH2Q56x", count, count * size, count, count * size * (op == TRECV), count * tag, eagain,
            errors, 0, 0, 0, count, count * ns, 0, min(count, 255), bucket_of(least or ns),
            bucket_of(stretch), min(count, rounds), 0, 0)))
        return self

    def latencies(self, ns, count=100, size=64, op=TSEND):
        octave, bucket = divmod(bucket_of(ns), 64)
        self.blocks.append(block(OCTAVE, subject(op, size) + struct.pack(
            f"II3Q{bucket * 8}xQ{(63 - bucket) * 8}x", 1, octave, count, count * ns, ns, count)))
        return self

    def errors(self, peer, code, count, message="", size=64, op=TSEND, provider_error=1, at=0):
        self.blocks.append(block(ERROR, subject(op, size, self.peer_id(peer)) + struct.pack(
            "iiQQQ144s", code, provider_error, 1, count, START + at * SECOND, message.encode())))
        return self

    def transfer(self, number, op, peer, tag, ignore, state):
        return struct.pack("6QIHHQ", 4 * number + state, START + SECOND, 48, tag, ignore, 0,
                           self.peer_id(peer), op, 0, 0)

    def pending(self, peer, op=TRECV, tag=7, ignore=0):
        self.blocks.append(block(TRANSFERS, bytes(56) + self.transfer(1, op, peer, tag, ignore, PENDING)))
        return self

    def table(self, entries):
        """Entries are (op, peer, tag, state) of Open MPI's, in the order of posting."""
        self.blocks.append(block(TRANSFERS, bytes(56) + b"".join(
            self.transfer(number, op, peer, tag % 2**32, 2**32 * (op == TRECV), state)
            for number, (op, peer, tag, state) in enumerate(entries, 1))))
        return self

    def with_history(self, ranks, last=()):
        """It has traded 128 messages with its 8 neighbours through libfabric."""
        neighbours = [(self.rank + step) % ranks for step in (-4, -3, -2, -1, 1, 2, 3, 4)]
        for peer in neighbours:
            self.transfers(peer, 16, 48, tag=5).transfers(peer, 16, 48, TRECV, tag=5)
        return self.table([(op, peer, 5, DONE) for peer in neighbours for op in (TRECV, TSEND)] * 16 + [*last])

    def refusals(self, peer, accepted, first, last, size=48, op=TSEND):
        self.blocks.append(block(STALL, subject(op, size, self.peer_id(peer)) + struct.pack(
            "6Q", 9, 0, 9, START + int(first * SECOND), START + int(last * SECOND), accepted)))
        return self

    def gap(self, start, seconds):
        self.blocks.append(block(GAP, struct.pack("2Q", START + start * SECOND, seconds * SECOND)))
        return self

    def progress(self, seconds, transmits, size=64):
        self.blocks.append(block(PROGRESS, struct.pack(
            "5Q", START + int(seconds * SECOND), transmits, transmits * size, 0, 0)))
        return self

    def port_counter(self, name, first, last):
        self.blocks.append(block(PORT_COUNTER, struct.pack(
            "64s3Q96s", b"mlx5_0", 1, first, last, name.encode())))
        return self

    def rule(self, name, hits):
        self.blocks.append(block(RULE, struct.pack("5QI12s", 0, 900, hits, 64 * hits, 0, 1, b"ops") +
                                 f"{name}\0rule match then drop\0".encode()))
        return self

    def save(self, directory, names_end=0):
        body = b"".join(self.blocks)
        header = HEADER.pack(b"FISCOPE", max(self.version, 2), 2 << 16 | 6, 4096 + len(body), *self.fields)
        status = 0 if self.exit_status is None else STATUS_KNOWN | self.exit_status
        header = bytearray(header + struct.pack("1544xQII72xQ", self.mpi, status, self.signal, names_end))
        struct.pack_into("Q", header, OPENED_ENDPOINTS, self.endpoints)
        directory.mkdir(exist_ok=True)
        (directory / f"{self.rank}.fsr").write_bytes(header.ljust(4096, b"\0") + body)


def large_job(directory, ranks, peers=100):
    """Each rank sends (its rank % 7 + 1) * 100 messages to each of its peers."""
    for rank in range(ranks):
        record = Record(rank, ranks, host=f"n{rank // 50}")
        count = (rank % 7 + 1) * 100
        for step in range(1, peers + 1):
            record.transfers((rank + step * step // 10 + step) % ranks, count)
        record.latencies(2000 + rank % 900, count * peers - count).latencies(30000 + rank, count)
        for second in range(1, 10):
            record.progress(second, count * peers * second * second // 100)
        record.pending(None).save(directory)


# What a rank waits for, as (peer, tag), in a job of so many; None if it has stopped polling.
HANGS = {
    "one cycle": lambda rank, ranks: ((rank + 1) % ranks, 7),
    "cycles of two": lambda rank, ranks: (rank ^ 1, 7),
    "a chain to an absent rank": lambda rank, ranks: (rank - 1, 7) if rank else None,
    "every second rank absent": lambda rank, ranks: (rank - 1, 7) if rank % 2 else None,
    "one in another collective": lambda rank, ranks: (rank // 2, ALLREDUCE) if rank else (1, BCAST),
}


def hung_job(directory, ranks, hang):
    """A killed job of an MPI whose calls are not recorded."""
    for rank in range(ranks):
        wait = HANGS[hang](rank, ranks)
        record = Record(rank, ranks, host=f"n{rank // 50}", exited=False, mpi=OPEN_MPI,
                        last_poll=None if wait else 2)
        record.with_history(ranks, [(TRECV, *wait, PENDING)] if wait else []).save(directory)
