# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Reads captures: with tshark, as users do, and block by block."""

import struct
import subprocess

import harness

DISSECTOR = harness.PREFIX / "share/fiscope/fiscope.lua"
PACKET, STATISTICS = 6, 5


def tshark(path, *fields):
    """A tuple of the fields' text for each frame. The file must be whole."""
    done = subprocess.run(
        [harness.need_program("tshark"), "-n", "-X", f"lua_script:{DISSECTOR}", "-r", path,
         "-T", "fields", *(f"-e{field}" for field in ("_ws.lua.error", *fields))],
        capture_output=True, text=True, timeout=harness.TIMEOUT)
    assert done.returncode == 0, done.stderr
    rows = [line.split("\t") for line in done.stdout.splitlines()]
    assert not any(row[0] for row in rows)
    return [tuple(row[1:]) for row in rows]


def blocks(path):
    """(offset, type, body) of each block."""
    data, offset = path.read_bytes(), 0
    while offset < len(data):
        kind, size = struct.unpack_from("II", data, offset)
        assert struct.unpack_from("I", data, offset + size - 4) == (size,)
        yield offset, kind, data[offset + 8:offset + size - 4]
        offset += size


def packets(path):
    return [body[20:20 + struct.unpack_from("I", body, 12)[0]]
            for _, kind, body in blocks(path) if kind == PACKET]


def dropped(path):
    """As the file states last; None if it says that it does not know."""
    body = [body for _, kind, body in blocks(path) if kind == STATISTICS][-1]
    return struct.unpack_from("Q", body, 28)[0] if len(body) > 28 else None
