# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What the user typed is shown without its secrets, and never drives the terminal."""

import gzip
import select
import socket
import subprocess

import pytest
from diagnose.forge import HEADER
from harness import FISCOPE, TOP, need_program, program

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


def test_no_build_id_goes_to_a_debuginfod_server(job):
    subprocess.run([need_program("strip"), "-g", "-o", job.cwd / "stripped", program("common/traffic")], check=True)
    job.run(job.cwd / "stripped", "shm", 100000, 8, "send")
    with socket.create_server(("127.0.0.1", 0)) as server:
        job.fiscope("report", "--detail", job.dir, DEBUGINFOD_URLS=f"http://127.0.0.1:{server.getsockname()[1]}",
                    DEBUGINFOD_TIMEOUT=1, DEBUGINFOD_RETRY_LIMIT=0, DEBUGINFOD_CACHE_PATH=job.cwd / "cache",
                    no_proxy="*")
        assert not select.select([server], [], [], 0)[0]
    assert "main" in (job.dir / "symbols.tsv").read_text()


def test_no_command_prints_the_escape_codes_of_a_path_or_argument(job):
    odd = "a\x1b]0;title\x07\x1b[2J\u009b31m\rz"
    directory, empty, rules, app = (job.cwd / (odd + name) for name in ("job", "empty", "rules", "app"))
    empty.mkdir()
    rules.write_text("rule a match op=send then count\nrule b table t then count")
    app.symlink_to(program("cluster/steady"))
    outputs = {}

    def run(*command, **variables):
        done = subprocess.run([FISCOPE, *command], env=job.env(None, **variables), cwd=job.cwd,
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
        outputs[" ".join(map(str, command)).replace(odd, "ODD")] = done.stdout + done.stderr

    run("run", "-o", directory, "--rules", rules, "--hooks", "perf,steer,sniff", app, odd)
    (directory / f"{odd}.fsr").write_text("damaged")
    (directory / f"{odd}.pcapng").write_text("damaged")
    for command in ["run", "true", odd], ["run", odd], ["run", "--hooks", odd, "true"], [odd], ["report", f"--{odd}"]:
        run(*command)
    for place in directory, empty, odd:
        for view in *VIEWS, ["report", "--folded"], ["top", "--count", "1"], ["diff", directory], ["collect"], \
                ["diff", "--json", directory], ["merge", "-o", odd + "out"], ["timeline", "-o", odd + "out"], \
                ["rules", "list"], ["rules", "apply", rules], ["nics", "--sysfs"], ["report", "--op", odd]:
            run(*view, place)
    run("rules", "check", rules, app, odd)
    run("rules", "apply", "--dry-run", rules)
    run("nics", odd)
    run("doctor", FI_PROVIDER_PATH=empty, FI_HOOK=odd, FI_PROVIDER=odd)
    assert len(list(directory.glob("*.fsr"))) == 2
    assert [command for command, text in outputs.items()
            if any(code in text for code in (b"\x1b", b"\x07", "\u009b".encode(), b"\rz"))] == []
