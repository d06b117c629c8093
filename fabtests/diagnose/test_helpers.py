# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The command starts on a bare node, and says what its helper programs lack there."""

import os
import re
import shutil

import harness
import pytest
from diagnose.forge import Record
from diagnose.test_views import Terminal


@pytest.fixture
def moved(job):
    """The command and its helpers in another prefix, reached through a link."""
    prefix = job.cwd / "moved"
    for part in ("bin", "libexec"):
        shutil.copytree(harness.PREFIX / part, prefix / part)
    os.symlink(prefix / "bin/fiscope", job.cwd / "link")
    return prefix


def lose_library(program, name):
    """Makes the program ask for a library that no host has, and returns that one's name."""
    data = program.read_bytes()
    soname = re.search(rb"\0(%s[\w.]*\.so[.\d]*)\0" % name.encode(), data)[1]
    missing = b"libX" + soname[4:]
    program.write_bytes(data.replace(soname, missing))
    return missing.decode()


def test_the_command_needs_only_libc_and_libm(job):
    listing = job.run("ldd", harness.FISCOPE, hook=None).stdout
    assert set(re.findall(r"^\t(lib\w+)", listing, re.M)) == {"libc", "libm"}


@pytest.mark.parametrize("command, library", [("timeline", "libbabeltrace2"), ("capture", "libpcap")])
def test_a_helper_that_cannot_start_is_explained(job, moved, command, library):
    helper = moved / f"libexec/fiscope/fiscope-{command}"
    run = [job.cwd / "link", command, "--help"]
    assert job.run(*run, hook=None).stdout.startswith(f"Usage: fiscope {command}")
    missing = lose_library(helper, library)
    assert f"'fiscope {command}' cannot run here: {helper} needs {missing}, which this host lacks" in (
        job.run(*run, hook=None, status=1).stderr)
    helper.unlink()
    assert f"cannot run {helper}: No such file" in job.run(*run, hook=None, status=1).stderr


def test_only_numa_local_needs_hwloc(job, moved):
    missing = lose_library(moved / "libexec/fiscope/fiscope-locality", "libhwloc")
    (job.cwd / "sys/class/infiniband").mkdir(parents=True)
    nics = [job.cwd / "link", "nics", "--sysfs", job.cwd / "sys"]
    assert missing in job.run(*nics, "numa=local", hook=None, status=1).stderr
    assert missing not in job.run(*nics, "numa=0", hook=None, status=1).stderr


def test_top_without_ncurses_prints_lines(job, moved):
    missing = lose_library(moved / "libexec/fiscope/fiscope-top", "libncurses")
    Record(0, 1).transfers(0).save(job.dir)
    terminal = Terminal(job, "top", job.dir, program=job.cwd / "link")
    terminal.expect(rb"printing plain lines, because .* needs %s.*tx/s.*exited" % missing.encode())
    assert terminal.process.wait(30) == 0
