# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Runs programs under the installed hooks, on loopback, and reads their reports."""

import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parent.parent
BUILD_NAME = os.environ.get("FISCOPE_BUILD", "default")
BUILD = TOP / "build" / BUILD_NAME
PREFIX = BUILD / "prefix"
FISCOPE = PREFIX / "bin/fiscope"
HOOK_DIR = PREFIX / "lib/libfabric"
CACHE = Path(os.environ.get("FISCOPE_CACHE", Path.home() / ".cache/fiscope"))
SESSION_START = time.time()
SANITIZED = BUILD_NAME != "default"
TIMEOUT = 120

# The tests are built against the first libfabric, and the same binaries run on the others.
LIBFABRICS = ["1.17", "1.22", "2.6"]
MPIS = ["openmpi", "openmpi-5", "mpich"]
# This lists each MPI in each shape that it can take on one machine; see Mpi.launcher().
SHAPES = [("openmpi", "one-node"), ("openmpi-5", "one-node"), ("mpich", "one-node"), ("impi", "one-node"),
          ("mpich", "two-nodes"), ("openmpi", "rerouted")]


def missing(what):
    """Skips a test that lacks something installable, or fails it in CI."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def need_program(name):
    return shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin") or missing(name)


def conda(name):
    prefix = CACHE / "conda" / name
    return prefix if (prefix / ".complete").exists() else missing(f"{name} from conda-forge")


def unpacked(name):
    """Returns the root of Debian packages that were only unpacked, so that no service started."""
    root = CACHE / "debian" / name
    return root if (root / ".complete").exists() else missing(f"{name} from Debian")


def libfabric_env(version):
    if version == LIBFABRICS[0]:
        return {}
    return {"LD_LIBRARY_PATH": str(conda(f"libfabric-{version}") / "lib")}


def program(path):
    """Returns a built test program, given its path below fabtests/."""
    return BUILD / "fabtests" / path


def in_own_network():
    """Returns a prefix that runs a command in its own network, with loopback alone."""
    need_program("ip")
    return [need_program("unshare"), "--net", *(["--map-root-user"] if os.geteuid() else []),
            "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def plain_env():
    env = {k: v for k, v in os.environ.items() if not k.startswith(("FI_", "SLURM_", "PMI"))}
    env.update(FI_TCP_IFACE="lo", FI_UDP_IFACE="lo", FI_SOCKETS_IFACE="lo", FI_NET_IFACE="lo")
    env.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    # Libraries under Debian's libfabric would catch signals and write backtrace files.
    env.update(IPATH_NO_BACKTRACE="1", HFI_NO_BACKTRACE="1")
    env["ASAN_OPTIONS"] = "detect_odr_violation=0:verify_asan_link_order=0:handle_abort=0"
    env["LSAN_OPTIONS"] = f"suppressions={TOP}/fabtests/lsan.supp:print_suppressions=0"
    env["TSAN_OPTIONS"] = f"suppressions={TOP}/fabtests/tsan.supp:die_after_fork=0:halt_on_error=1"
    env["TSAN_OPTIONS"] += ":atexit_sleep_ms=0"
    return env


def wait_until(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out waiting"
        time.sleep(0.05)
    return result


class Report(dict):
    """The output of fiscope report --json."""

    def op(self, name):
        (found,) = [op for op in self["ops"] if op["op"] == name]
        return found

    def transfers(self):
        return {op["op"]: op for op in self["ops"] if op["kind"] == "transfer"}

    def take_findings(self, wanted):
        taken = [finding for finding in self["findings"] if finding["id"] == wanted]
        self["findings"] = [finding for finding in self["findings"] if finding["id"] != wanted]
        return taken

    def finding_ids(self):
        return [finding["id"] for finding in self["findings"]]


class Job:
    """Owns a scratch directory and the processes started in it. A variable set to None is unset."""

    def __init__(self, directory):
        self.cwd = directory
        self.dir = directory / "records"
        self.started = []

    def env(self, hook, libfabric=LIBFABRICS[0], **variables):
        env = plain_env() | libfabric_env(libfabric)
        if hook:
            env.update(FI_HOOK=hook, FI_PROVIDER_PATH=HOOK_DIR, FI_SCOPE_DIR=self.dir)
        return {k: str(v) for k, v in (env | variables).items() if v is not None}

    def start(self, *command, hook="perf", stdin=subprocess.DEVNULL, **variables):
        process = subprocess.Popen(
            [str(word) for word in command], env=self.env(hook, **variables), cwd=self.cwd,
            stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            text=True, errors="replace", start_new_session=True)
        self.started.append(process)
        return process

    def finish(self, process, status=0, timeout=TIMEOUT):
        """Waits for a process; status=None accepts any."""
        out, err = process.communicate(timeout=timeout)
        assert status in (None, process.returncode), f"{process.args}\n{out[-3000:]}\n{err[-6000:]}"
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def run(self, *command, status=0, timeout=TIMEOUT, **options):
        return self.finish(self.start(*command, **options), status, timeout)

    def fiscope(self, *arguments, **options):
        return self.run(FISCOPE, *arguments, hook=None, **options)

    def report(self, *arguments, directory=None):
        text = self.fiscope("report", "--json", *arguments, directory or self.dir).stdout
        report = Report(json.loads(text))
        # These three findings depend on what else the machine runs, so they are kept apart.
        report.starved = report.take_findings("cpu-starved")
        report.slowdowns = report.take_findings("slowdown")
        report.slow_start = report.take_findings("slow-start")
        return report

    def traffic(self, provider="shm", count=10, size=64, calls="tsend", *ending, **options):
        return self.run(program("common/traffic"), provider, count, size, calls, *ending, **options)

    def end_leftovers(self):
        """A launcher gets time to take its ranks with it."""
        for process in self.started:
            for number in (signal.SIGCONT, signal.SIGTERM, signal.SIGKILL):
                if process.poll() is None:
                    os.killpg(process.pid, number)
                    try:
                        process.wait(0 if number == signal.SIGCONT else 5)
                    except subprocess.TimeoutExpired:
                        pass
        self.remove_shm_regions()

    def remove_shm_regions(self):
        """Removes the shm regions of killed processes, which fail the next process with that pid."""
        pids = {str(process.pid) for process in self.started}
        for region in Path("/dev/shm").glob(f"[0-9]*:{os.getuid()}:*"):
            pid = region.name.split(":")[0]
            with contextlib.suppress(FileNotFoundError):
                # We do not know the pids of ranks, so their regions go once they are old.
                is_old = SESSION_START < region.stat().st_mtime < time.time() - 30
                if (pid in pids or is_old) and not Path("/proc", pid).exists():
                    region.unlink()


class Mpi:
    """One MPI, whose ranks all run on this machine."""

    def __init__(self, name):
        self.name = name
        self.bin = Path(need_program("mpirun")).parent if name == "openmpi" else conda(name) / "bin"

    @functools.cache
    def compile(self, source, *flags):
        """Builds an MPI program, given by its path in the repository."""
        binary = BUILD / "mpi" / self.name / Path(source).with_suffix("")
        binary.parent.mkdir(parents=True, exist_ok=True)
        draft = f"{binary}.{os.getpid()}"
        # Intel MPI's package has no headers, but it keeps MPICH's ABI.
        compiler = [self.bin / "mpicc"] if self.name != "impi" else [
            "gcc", f"-I{conda('mpich')}/include", f"-L{self.bin.parent}/lib", "-Wl,--no-as-needed", "-lmpi"]
        subprocess.run([*compiler, "-O2", "-g", "-Wall", "-Werror", *flags, "-o", draft, TOP / source,
                        "-lm", f"-Wl,-rpath,{self.bin.parent}/lib"],
                       env=os.environ | {"MPICH_CC": "gcc", "OMPI_CC": "gcc"}, check=True)
        os.rename(draft, binary)
        return binary

    def plain_launcher(self, ranks, *options):
        """Returns a launcher that lets the MPI choose its transports, but keeps it on loopback."""
        if self.name in ("mpich", "impi"):
            return [self.bin / "mpiexec", "-iface", "lo", *options, "-n", ranks]
        own = ["--mca", "oob_tcp_if_include", "lo"] if self.name == "openmpi" else []
        return [self.bin / "mpirun", "--oversubscribe", "--bind-to", "none", *own,
                "--mca", "btl_tcp_if_include", "lo", *options, "-n", ranks]

    def launcher(self, ranks, shape="one-node", provider=None):
        """Starts ranks in one of three shapes.

        one-node: they talk through the MPI's shared memory, and Open MPI opens no fabric at all.
        two-nodes: MPICH alone. Each half of the ranks shares memory, and libfabric joins the halves.
        rerouted: every message goes through libfabric, as in no production job.
        """
        if self.name in ("mpich", "impi"):
            variables = self.hydra_variables(shape) | {"FI_PROVIDER": provider or "tcp"}
            return self.plain_launcher(ranks, *[word for pair in variables.items() for word in ("-genv", *pair)])
        return self.plain_launcher(ranks, *{
            "one-node": [],
            "rerouted": ["--mca", "pml", "cm", "--mca", "mtl", "ofi", "--mca", "btl", "self",
                         "--mca", "mtl_ofi_provider_include", provider or "tcp;ofi_rxm"]}[shape])

    def hydra_variables(self, shape):
        if self.name == "mpich":
            return {"MPIR_CVAR_CH4_NETMOD": "ofi"} | {
                "one-node": {},
                "two-nodes": {"MPIR_CVAR_NUM_CLIQUES": "2", "MPIR_CVAR_CLIQUES_BY_BLOCK": "1"},
                "rerouted": {"MPIR_CVAR_NOLOCAL": "1"}}[shape]
        hooks = [f"+{path}" for path in sorted(HOOK_DIR.glob("*-fi.so"))]
        return {"FI_PROVIDER_PATH": ":".join([f"{self.bin.parent}/lib", *hooks])} | {
            "one-node": {},
            "rerouted": {"I_MPI_FABRICS": "ofi", "I_MPI_COLL_INTRANODE": "pt2pt"}}[shape]
