# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The compatibility suite's test of LTTng events, which needs this folder's fixture."""

import gzip
import re
import subprocess

from harness import TOP, need_program
from tracing import TRAFFIC


def declarations(directory):
    """Each event's fields: their types, and the values of those that are enumerations."""
    (metadata,) = directory.rglob("metadata")
    text = subprocess.check_output([need_program("babeltrace2"), "-o", "ctf-metadata", metadata.parent], text=True)
    found = set()
    for event, fields in re.findall(r'^\tname = "(fiscope:\w+)";.*?fields := struct \{\n(.*?)^\t\};', text, re.M | re.S):
        for kind, values, field in re.findall(r"^\t\t(string|[^\n]*?\})(?: \{(.*?)\})? (\w+)[^\n]*;$", fields, re.M | re.S):
            found |= {(event, field, kind), *((event, field, value) for value in re.findall(r'"\w+" = \d+', values))}
    return found


def test_events_keep_their_fields(user, tmp_path):
    (packed,) = (TOP / "fabtests/compat/jobs/traced").rglob("metadata.gz")
    (tmp_path / "metadata").write_bytes(gzip.decompress(packed.read_bytes()))
    then = declarations(tmp_path)
    assert len({event for event, _, _ in then}) == 19
    user.record(TRAFFIC, "shm", 1, 8, "tsend", options=["--trace-buffer", "1m"])
    assert then - declarations(user.dir) == set()
