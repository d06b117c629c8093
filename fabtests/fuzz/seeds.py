# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""seeds.py CORPUS RECORD...: cuts records of any format down to a few short blocks of each type.

Most of a record is an empty table, where a fuzzer's changes would be wasted.
The records of each directory also make one node file, in which ranks differ as they do in a job.
"""

import gzip
import hashlib
import struct
import sys
from collections import Counter, defaultdict
from pathlib import Path

HEADER_SIZE, USED_AT = 4096, 16
BLOCKS_OF_A_TYPE = 6
PAGE_SIZE = 4096
NODE_HEADER, NODE_ENTRY, NODE_PAGE = map(struct.Struct, ("<8s7Q", "<128s4Q", "<2Q"))
# A pending table is the only long block that may be cut. Its entries have 64 or 128 bytes.
BLOCK_TRANSFERS, SHORT_TABLE = 3, 64 + 4 * 128


def shorten(record: bytes) -> bytes:
    seed, kept = bytearray(record[:HEADER_SIZE]), Counter[int]()
    at, (used,) = HEADER_SIZE, struct.unpack_from("<Q", record, USED_AT)
    while at < used:
        kind, size = struct.unpack_from("<II", record, at)
        short = min(size, SHORT_TABLE) if kind == BLOCK_TRANSFERS else size
        kept[kind] += 1
        if kept[kind] <= BLOCKS_OF_A_TYPE:
            seed += struct.pack("<II", kind, short) + record[at + 8:at + short]
        at += size
    struct.pack_into("<Q", seed, USED_AT, len(seed))
    return bytes(seed)


def node_file(records: list[bytes]) -> bytes:
    """Leaves out the checksums, which the fuzzer works out for each input."""
    body, entries = bytearray(NODE_HEADER.size), b""
    for number, record in enumerate(records):
        start = len(body)
        body += record + bytes(-len(record) % PAGE_SIZE)
        entries += NODE_ENTRY.pack(b"%d.fsr" % number, number % 2, len(record), len(body), 0)
        body += b"".join(NODE_PAGE.pack(offset, 0) for offset in range(start, len(body), PAGE_SIZE))
    NODE_HEADER.pack_into(body, 0, b"FISCNODE", 1, 0, 0, len(body), len(records), len(body) + len(entries), 0)
    return bytes(body) + entries


def main() -> None:
    corpus, *paths = map(Path, sys.argv[1:])
    jobs = defaultdict[Path, list[bytes]](list)
    for path in paths:
        record = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        jobs[path.parent].append(shorten(record))
    for records in jobs.values():
        for seed in *records, node_file(records):
            (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main()
