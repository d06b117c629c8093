/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Usage: fiscope-attach PID TID
 *
 * Takes the stack of a running thread, by ptrace. It prints a line for each frame, innermost first:
 * the return address relative to its module, a tab, and the module's path.
 */

#include <elfutils/libdwfl.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/record/samples.h"

/* A thread in uninterruptible sleep cannot be stopped, so the wait is bounded. */
#define TIMEOUT_S 5

/* Unwinding needs no debugging files, and looking for them may go out to the network. */
static int find_no_debuginfo(Dwfl_Module *module UNUSED, void **data UNUSED,
			     const char *name UNUSED, Dwarf_Addr base UNUSED,
			     const char *file UNUSED, const char *link UNUSED, GElf_Word crc UNUSED,
			     char **found UNUSED)
{
	return -1;
}

static int print_frame(Dwfl_Frame *frame, void *arg)
{
	Dwfl *dwfl = dwfl_thread_dwfl(dwfl_frame_thread(frame));
	size_t *depth = arg;
	Dwfl_Module *module;
	Dwarf_Addr pc, bias;
	bool is_current;

	if (!dwfl_frame_pc(frame, &pc, &is_current))
		return DWARF_CB_ABORT;
	/* Readers expect a return address, which lies after its instruction. */
	pc += is_current;
	module = dwfl_addrmodule(dwfl, pc - 1);
	if (module && dwfl_module_getelf(module, &bias))
		printf("%" PRIx64 "\t%s\n", pc - bias,
		       dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
	return ++*depth < STACK_DEPTH_MAX ? DWARF_CB_OK : DWARF_CB_ABORT;
}

/* In a container, or with a damaged record, the pid may belong to some other process. */
static bool maps_its_record(pid_t pid)
{
	char path[64], mark[32], *line = NULL;
	bool found = false;
	size_t size = 0;
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	snprintf(mark, sizeof(mark), ".%d.", pid);
	maps = fopen(path, "re");
	if (!maps)
		return false;
	while (!found && getline(&line, &size, maps) > 0)
		found = strstr(line, mark) && strstr(line, RECORD_SUFFIX);
	free(line);
	fclose(maps);
	errno = ESRCH;
	return found;
}

static int fail(const char *problem)
{
	fprintf(stderr, "%s\n", problem);
	return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	static const Dwfl_Callbacks callbacks = { .find_elf = dwfl_linux_proc_find_elf,
						  .find_debuginfo = find_no_debuginfo };
	size_t depth = 0;
	pid_t pid, tid;
	int error, status;
	Dwfl *dwfl;

	if (argc != 3)
		return fail("usage: fiscope-attach PID TID");
	pid = (pid_t)strtol(argv[1], NULL, 10);
	tid = (pid_t)strtol(argv[2], NULL, 10);
	if (!maps_its_record(pid))
		return fail(strerror(errno));
	alarm(TIMEOUT_S);
	dwfl = dwfl_begin(&callbacks);
	error = dwfl ? dwfl_linux_proc_report(dwfl, pid) : -1;
	if (!error)
		error = dwfl_report_end(dwfl, NULL, NULL);
	if (!error)
		error = dwfl_linux_proc_attach(dwfl, pid, false);
	/* Unwinding often ends in an error at the outermost frame. */
	if (!error)
		dwfl_getthread_frames(dwfl, tid, print_frame, &depth);
	status = depth ? EXIT_SUCCESS : fail(error > 0 ? strerror(error) : dwfl_errmsg(-1));
	dwfl_end(dwfl);
	return status;
}
