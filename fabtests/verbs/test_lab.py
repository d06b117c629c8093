# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""scripts/lab behaves like the command that it runs."""

import re
import subprocess

import pytest
from harness import TOP, need_program, program
from lab import BOOT_TIMEOUT, in_lab, lab  # noqa: F401

LAB = TOP / "scripts/lab"


@in_lab
def test_a_command_keeps_its_arguments_streams_and_status(job):
    need_program("qemu-system-x86_64")
    share = job.cwd / "a, b"
    share.mkdir()
    (job.cwd / "given").write_text("from the host\n")
    script = """
        printf '[%s]' "$@" "$GREETING" "$PWD"; echo
        cat given -
        echo complaint >/dev/stderr
        touch written 2>/dev/null || echo read-only
        echo kept >'a, b/written'
        echo scratch >/dev/shm/x && cat /dev/shm/x
        ls /sys/class/net /sys/class/infiniband | xargs
        sleep 1000 &
        seq 100000
        exit 7"""
    words = ["two  words", "", "'$(x)'\n*"]
    process = job.start(LAB, "--share", share, "bash", "-c", script, "bash", *words, hook=None,
                        stdin=subprocess.PIPE, GREETING='"hi" there')
    out, err = process.communicate("typed\n", BOOT_TIMEOUT)

    assert (process.returncode, err.splitlines()[-1:]) == (7, ["complaint"])
    assert out == "".join(f"[{word}]" for word in [*words, '"hi" there', job.cwd]) + (
        "\nfrom the host\ntyped\nread-only\nscratch\n"
        "/sys/class/infiniband: rxe0 rxe1 /sys/class/net: lo v0 v1\n"
        + "".join(f"{n}\n" for n in range(1, 100001)))
    assert (share / "written").read_text() == "kept\n"


@in_lab
def test_the_time_limit_ends_the_guest(job):
    need_program("qemu-system-x86_64")
    result = job.run(LAB, "--timeout", 1, "sleep", 1000, hook=None, status=124, TMPDIR=job.cwd,
                     timeout=BOOT_TIMEOUT)
    assert "after 1 s" in result.stderr
    assert not list(job.cwd.iterdir())


@in_lab
def test_the_ends_of_the_wire_have_different_queue_pair_numbers(lab):
    lab.start(program("verbs/wire"), "msg", 100_000, 8, "early", hook=None)
    out = lab.shell("until [ $(rdma resource show qp type RC state RTS | wc -l) = 2 ]; do sleep 0.5; "
                    "done; rdma resource show qp type RC").stdout
    pairs = re.findall(r"lqpn (\d+) rqpn (\d+)", out)
    assert len(pairs) == 2 and all(local != remote for local, remote in pairs)


@pytest.mark.parametrize("arguments, cause", [
    (["--shore"], "unknown option --shore"), (["--share", "/no/such"], "'/no/such'"),
    (["--timeout", "soon"], "'soon'"), (["--timeout"], "number of seconds")])
def test_wrong_usage(job, arguments, cause):
    assert cause in job.run(LAB, *arguments, hook=None, status=2).stderr
