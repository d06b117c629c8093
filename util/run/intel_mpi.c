/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Intel MPI's libfabric scans only the first directory of FI_PROVIDER_PATH, and needs its own
 * providers there. Before 1.21 it cannot be given single libraries either, so it gets a directory
 * of links to its providers and our hooks.
 */

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/system/mounts.h"
#include "src/system/system.h"
#include "src/text/text.h"
#include "util/run/run.h"
#include "util/system/install.h"
#include "util/system/mpi.h"

static char *links;

static bool takes_single_libraries(const char *provider_dir)
{
	char *beside = must_format("%s/libfabric.so.1", provider_dir);
	char *above = must_format("%s/../libfabric.so.1", provider_dir);
	bool takes = file_contains(access(beside, F_OK) ? above : beside, "preferred provider");

	free(above);
	free(beside);
	return takes;
}

static bool may_span_nodes(char *const *command)
{
	for (; *command; command++)
		if (**command == '-' && (strstr(*command, "host") || strstr(*command, "machine") ||
					 strstr(*command, "config") || !strcmp(*command, "-f")))
			return true;
	return getenv("SLURM_JOB_ID") || getenv("PBS_JOBID") || getenv("LSB_JOBID") ||
	       getenv("PE_HOSTFILE") || getenv("I_MPI_HYDRA_HOST_FILE");
}

static int link_library(const char *path)
{
	char *link = must_format("%s/%s", links, basename(path));
	int error = symlink(path, link) && errno != EEXIST ? -errno : 0;

	free(link);
	return error;
}

static int remove_link(const char *path)
{
	return unlink(path) ? -errno : 0;
}

static int each_library(const char *dir, int (*visit)(const char *path))
{
	glob_t found;
	int error = 0;

	install_list_providers(dir, &found);
	for (size_t i = 0; i < found.gl_pathc && !error; i++)
		error = visit(found.gl_pathv[i]);
	globfree(&found);
	return error;
}

static void lead_through_links(struct run *run, const char *provider_dir)
{
	const char *users = getenv("FI_PROVIDER_PATH");
	char *first = users && *users == '/' ?
			      must_format("%.*s", (int)strcspn(users, ":"), users) :
			      must_format("%s", provider_dir);
	char *path;
	int error;

	links = must_format("%s/providers", run->dir);
	error = run_dir_answers(run) ? private_dir_make(links) : -ETIMEDOUT;
	error = error ? error : each_library(first, link_library);
	error = error ? error : each_library(install_hook_dir(), link_library);
	path = must_format("%s:%s", links, users ? users : "");
	if (error)
		say("Intel MPI will not find the hooks: cannot make links in %s: %s", links,
		    private_dir_strerror(error));
	else
		setenv("FI_PROVIDER_PATH", path, 1);
	free(path);
	free(first);
}

static int prepare(struct run *run, const struct run_option *options UNUSED)
{
	char *provider_dir = mpi_intel_provider_dir(run->command);

	if (!provider_dir || takes_single_libraries(provider_dir))
		;
	else if (run->wraps_a_rank || dir_is_on_network(run->dir) || !may_span_nodes(run->command))
		lead_through_links(run, provider_dir);
	else /* A node that could not see the links would have no provider at all. */
		say("this Intel MPI will not find the hooks: choose a shared directory with -o, or "
		    "put 'fiscope run' after the launcher");
	free(provider_dir);
	return 0;
}

/* A 'fiscope run' that wraps one rank leaves the links, since other ranks may not have started. */
static void finish(struct run *run)
{
	if (links && !run->wraps_a_rank && run_dir_answers(run) &&
	    !each_library(links, remove_link))
		rmdir(links);
	free(links);
}

RUN_STEP(.prepare = prepare, .finish = finish)
