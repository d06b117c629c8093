# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What the user typed is shown without its secrets, and never drives the terminal."""

import gzip

import pytest
from diagnose.forge import HEADER
from harness import TOP, program

SECRETS = ["--password=hunter2", "--api-key", "hunter2", "db://me:hunter2@host/x"]
MASKED = "--password=*** --api-key *** db://***@host/x"
VIEWS = [["report"], ["report", "--detail"], ["report", "--json"], ["report", "--csv"],
         ["report", "--html"], ["report", "--prometheus"], ["pending"]]


def shown(job):
    return "".join(job.fiscope(*view, job.dir).stdout for view in VIEWS)


def test_no_file_or_view_holds_a_secret_of_the_command_line(job):
    job.run(program("cluster/steady"), *SECRETS, hook="perf;steer;sniff")
    assert {path.suffix for path in job.dir.iterdir()} == {".fsr", ".pcapng"}
    assert not [path for path in job.dir.iterdir() if b"hunter2" in path.read_bytes()]
    assert job.report()["ranks"][0]["command"].endswith(f"/steady {MASKED}")
    assert "hunter2" not in shown(job)
    assert 'command="steady"' in job.fiscope("report", "--prometheus", job.dir).stdout


@pytest.mark.parametrize("version", ["1", "2"])
def test_an_older_record_is_shown_without_its_secrets(job, version):
    record = bytearray(gzip.decompress((TOP / f"fabtests/formats/{version}/rank0.fsr.gz").read_bytes()))
    at = HEADER.size - 512
    record[at:at + 128] = b"/bin/app db://me:hunter2@host/x --token hunter2 -n 4".ljust(128, b"\0")
    job.dir.mkdir()
    (job.dir / "rank0.fsr").write_bytes(record)
    assert job.report()["ranks"][0]["command"] == "/bin/app db://***@host/x --token *** -n 4"
    assert "hunter2" not in shown(job)
    assert 'command="app"' in job.fiscope("report", "--prometheus", job.dir).stdout
