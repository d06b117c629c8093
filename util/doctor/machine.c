/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks the hardware, the kernel and the resource limits. */

#include <errno.h>
#include <glob.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/system/system.h"
#include "src/text/text.h"
#include "util/doctor/checks.h"
#include "util/doctor/verdicts.h"
#include "util/nics/choice.h"
#include "util/system/helper.h"
#include "util/system/install.h"
#include "util/system/mpi.h"

#define PORTS_NAMED 4
#define AMPLE_LOCKED_MEMORY (1ULL << 30)
#define CLOCK_DIR NIC_SYSFS "/devices/system/clocksource/clocksource0"

static void check_access(void)
{
	bool usable = false;
	glob_t nodes;

	if (!glob("/dev/infiniband/uverbs*", 0, NULL, &nodes))
		for (size_t i = 0; i < nodes.gl_pathc; i++)
			usable |= !access(nodes.gl_pathv[i], R_OK | W_OK);
	globfree(&nodes);
	if (usable)
		return;
	doctor_report(VERDICT_WARN, "RDMA access", "you can open no /dev/infiniband/uverbs*");
	doctor_fix(
		"modprobe ib_uverbs and install rdma-core; in a container, pass /dev/infiniband in");
}

/* Returns whether there is any port. */
static bool check_ports(void)
{
	char *names = NULL;
	struct fiscope_nic *ports;
	size_t count, active = 0;

	nic_scan(NIC_SYSFS, &ports, &count);
	for (size_t i = 0; i < count; i++) {
		char *name = must_format("%s/%u", ports[i].name, ports[i].port);

		if (nic_is_active(&ports[i]))
			word_list_add(&names, active++ < PORTS_NAMED ? name : "...");
		free(name);
	}
	if (active) {
		doctor_report(VERDICT_OK, "RDMA ports", "%zu of %zu active: %s", active, count,
			      names);
	} else if (count) {
		doctor_report(VERDICT_WARN, "RDMA ports", "0 of %zu active; %s/%u is in state '%s'",
			      count, ports->name, ports->port, ports->state);
		doctor_fix("%s", strcmp(ports->state, "init") ?
					 "check the cable, and bring the interface up" :
					 "start a subnet manager, such as opensm");
	} else {
		doctor_report(VERDICT_NOTE, "RDMA ports", "none, so jobs run over tcp or shm");
		doctor_fix("load the NIC's driver, or: rdma link add rxe0 type rxe netdev NETDEV");
	}
	if (count)
		check_access();
	free(names);
	free(ports);
	return count;
}

static void check_locked_memory(bool has_rdma)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur >= AMPLE_LOCKED_MEMORY) {
		doctor_report(VERDICT_OK, "locked memory", "%s",
			      limit.rlim_cur == RLIM_INFINITY ? "unlimited" :
								format_bytes(limit.rlim_cur).text);
		return;
	}
	doctor_report(has_rdma ? VERDICT_WARN : VERDICT_NOTE, "locked memory",
		      "%s, too little for RDMA to register a job's buffers",
		      format_bytes(limit.rlim_cur).text);
	doctor_fix(
		"%s",
		limit.rlim_max == RLIM_INFINITY ?
			"ulimit -l unlimited" :
			"add '* - memlock unlimited' to /etc/security/limits.conf, and log in again");
}

static void check_clock(void)
{
	char source[32];

	read_small_file(source, sizeof(source), CLOCK_DIR "/current_clocksource");
	if (text_list_find("tsc|arch_sys_counter|timebase", '|', source) >= 0) {
		doctor_report(VERDICT_OK, "clock", "%s", source);
		return;
	}
	/* The kernel reads these two clocks without a system call, so they cost little more. */
	doctor_report(text_list_find("kvm-clock|hyperv_clocksource_tsc_page", '|', source) >= 0 ?
			      VERDICT_NOTE :
			      VERDICT_WARN,
		      "clock", "%s, not the cycle counter, so timing a call costs more",
		      *source ? source : "unknown");
	doctor_fix("boot with clocksource=tsc, or time fewer calls with FI_PERF_SAMPLE=100");
}

static void check_pmu(void)
{
	struct perf_event_attr event = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(event),
		.config = PERF_COUNT_HW_INSTRUCTIONS,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0) {
		close(fd);
		doctor_report(VERDICT_OK, "PMU", "FI_PERF_CNTR can count instructions and cycles");
	} else if (errno == EACCES || errno == EPERM) {
		doctor_report(VERDICT_NOTE, "PMU", "not permitted; only FI_PERF_CNTR needs it");
		doctor_fix(
			"sysctl kernel.perf_event_paranoid=2; in a container, allow perf_event_open");
	} else {
		doctor_report(VERDICT_NOTE, "PMU", "none; only FI_PERF_CNTR needs one");
		doctor_fix("in a virtual machine, have the hypervisor expose the CPU's counters");
	}
}

static void check_lttng(void)
{
	char *client = find_program("lttng"), *daemon = find_program("lttng-sessiond");

	if (!HAVE_LTTNG) {
		doctor_report(VERDICT_NOTE, "LTTng",
			      "not in this build; only the trace hook needs it");
		doctor_fix("install liblttng-ust-dev and lttng-tools, and build fiscope again");
	} else if (!client || !daemon) {
		doctor_report(VERDICT_NOTE, "LTTng",
			      "no %s on the path; only the trace hook needs it",
			      client ? "lttng-sessiond" : "lttng");
		doctor_fix("install lttng-tools");
	} else {
		doctor_report(VERDICT_OK, "LTTng", "%s", client);
	}
	free(daemon);
	free(client);
}

/* fiscope-symbolize is built only if libdw is found, and needs it on the host that reports. */
static void check_symbols(void)
{
	char *path = must_format("%s/fiscope-symbolize", install_helper_dir()), *problem;

	free(helper_output("symbolize", NULL, "", &problem));
	if (!problem) {
		doctor_report(VERDICT_OK, "source lines", "reports can name functions and lines");
	} else if (access(path, F_OK)) {
		doctor_report(VERDICT_WARN, "source lines",
			      "this build lacks libdw, so reports name no function or line");
		doctor_fix("install libdw-dev (or elfutils-devel), and build fiscope again");
	} else {
		doctor_report(VERDICT_WARN, "source lines", "reports name no function or line: %s",
			      problem);
		doctor_fix("install libdw1 (or elfutils-libs), or make reports on another host");
	}
	free(problem);
	free(path);
}

void check_machine(void)
{
	check_locked_memory(check_ports());
	check_clock();
	check_pmu();
	check_lttng();
	check_symbols();
}
