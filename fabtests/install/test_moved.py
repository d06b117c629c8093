# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""An installed prefix works from another place, with nothing left in the first, through its module."""

import shutil
import subprocess

import pytest
from harness import BUILD, PREFIX, TOP, missing, need_program, program

MODULES = "/usr/share/modules/init/bash"


@pytest.fixture
def shell(job):
    """Runs a script in which $moved is the only installation, and the module command knows it."""
    need_program("modulecmd")
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        missing("a kernel that allows user namespaces")
    moved = shutil.copytree(PREFIX, job.cwd / "moved", symlinks=True)
    (job.cwd / "site/fiscope").mkdir(parents=True)
    (job.cwd / "site/fiscope/1").symlink_to(*moved.glob("share/modulefiles/fiscope/*"))
    shutil.copy(program("common/traffic"), job.cwd)
    return lambda script, **variables: job.run(
        "unshare", "-rm", "bash", "-ec", f"mount -t tmpfs gone {BUILD}; . {MODULES}; module use $modules\n{script}",
        hook=None, **{"moved": moved, "modules": moved / "share/modulefiles", "PATH": "/usr/bin:/bin"} | variables)


def test_hooks_helpers_and_headers_are_found(job, shell):
    (job.cwd / "rules").write_text("rule all match op=tsend then count\n")
    result = shell(f"""module load fiscope
        FI_HOOK='perf;trace;steer;sniff' FI_STEER_RULES=rules FI_SCOPE_DIR=records ./traffic shm 10 8 tsend
        cc -shared -fPIC -o libbigsend-fi.so $moved/share/fiscope/bigsend.c $(pkg-config --cflags --libs fiscope)
        cc -o list {TOP}/fabtests/nic/list.c $(pkg-config --cflags --libs fiscope-nic) && ./list .
        FI_PROVIDER_PATH=$PWD fiscope run -o big --hooks bigsend ./traffic shm 1 1048576 tsend
        fiscope timeline --help""")
    assert "did not load" not in result.stderr and "bigsend: fi_tsend of 1048576 bytes" in result.stderr
    assert job.report()["rules"][0]["hits"] == 10 and any(job.dir.glob("*.pcapng"))


def test_no_library_looks_in_the_first_place():
    """A later release may be installed there."""
    for library in PREFIX.rglob("*.so"):
        assert str(PREFIX) not in subprocess.check_output(["readelf", "-d", library], text=True), library


@pytest.mark.parametrize("before", [None, "/opt/providers"])
def test_the_module_keeps_other_providers_and_unloads_whole(job, shell, before):
    show = 'echo "${FI_PROVIDER_PATH-unset} $PATH ${!FISCOPE_L*}"'
    first, loaded, last = shell(f"{show}; module load fiscope; {show}; module unload fiscope; {show}",
                                FI_PROVIDER_PATH=before, modules=job.cwd / "site").stdout.splitlines()
    providers = loaded.split()[0].split(":")
    assert last == first and providers[-1] == f"{job.cwd}/moved/lib/libfabric"
    assert not before or providers[:-1] == [before]
