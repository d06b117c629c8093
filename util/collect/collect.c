/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/collect/collect.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/job/agent.h"
#include "src/job/local_dir.h"
#include "src/record/publisher.h"
#include "src/system/mounts.h"
#include "src/system/system.h"
#include "src/text/text.h"
#include "util/command/command.h"

/*
 * A spool is a node-local directory of one job's records (see src/record/spool.h), which a
 * publisher copies to the job directory. 'fiscope collect' waits this long for that copy.
 */
#define TIMEOUT_NS (20 * NS_PER_S)

static const char usage[] =
	"Usage: fiscope collect [DIR]\n\n"
	"Copies what killed processes left on this node into the job directory DIR, or into\n"
	"each of your job directories, and frees the node's memory. Run it on every node:\n"
	"  srun --ntasks-per-node=1 fiscope collect DIR\n";

struct search {
	const char *job_dir; /* NULL matches any directory. */
	void (*visit)(const char *spool_path, void *arg);
	void *arg;
};

static void visit_if_wanted(const char *path, void *arg)
{
	const struct search *search = arg;

	if (!search->job_dir || spool_belongs_to(path, search->job_dir))
		search->visit(path, search->arg);
}

void each_spool_of(const char *job_dir, void (*visit)(const char *spool_path, void *arg), void *arg)
{
	char root[LOCAL_DIR_SIZE];

	for (unsigned int i = 0; local_dir_name(i, root); i++)
		spool_each(root, visit_if_wanted, &(struct search){ job_dir, visit, arg });
}

struct collecting {
	uint64_t timeout;
	bool failed;
};

static void update_here(const struct spool *spool)
{
	publisher_run(spool->path, PUBLISH_ONCE);
}

static void collect_spool(const char *path, void *arg)
{
	struct collecting *collecting = arg;
	struct spool spool;
	int error = spool_open(&spool, path, SPOOL_VISITOR);

	/* A process that still runs copies its own records to the job directory. */
	if (!error && !spool_members(&spool, "").running) {
		if (!spool_has(&spool, SPOOL_MEMBER))
			STORE(spool.state->may_be_removed, true);
		error = publisher_request(&spool, collecting->timeout, update_here);
	}
	spool_close(&spool);
	if (!error || error == -EBUSY || (error == -ENOENT && access(path, F_OK)))
		return;
	say("cannot copy the records in %s to their job directory: %s", path,
	    error == -ETIMEDOUT ? "it does not answer" : private_dir_strerror(error));
	collecting->failed = true;
}

static bool collect(const char *job_dir, uint64_t timeout)
{
	struct collecting collecting = { .timeout = timeout };

	each_spool_of(job_dir, collect_spool, &collecting);
	return !collecting.failed;
}

bool collect_records(const char *job_dir)
{
	return collect(job_dir, AGENT_TIMEOUT_NS);
}

static void count_spool(const char *path UNUSED, void *count)
{
	++*(size_t *)count;
}

/* A job whose file system was stalled from the start has not created its directory. */
static bool find_job_dir(const char *given, char dir[PATH_MAX])
{
	size_t spools = 0;

	path_locate(given, dir);
	each_spool_of(dir, count_spool, &spools);
	return spools || realpath(given, dir);
}

static int collect_main(int argc, char **argv)
{
	static const struct option options[] = { { 0 } };
	char dir[PATH_MAX];

	if (next_option(argc, argv, "", options) != -1 || argc - optind > 1)
		usage_error("collect takes one job directory at most");
	if (optind < argc && !find_job_dir(argv[optind], dir)) {
		say("cannot use the job directory %s: %s", argv[optind], strerror(errno));
		return EXIT_FAILURE;
	}
	return collect(optind < argc ? dir : NULL, TIMEOUT_NS) ? EXIT_SUCCESS : EXIT_FAILURE;
}

COMMAND(.name = "collect", .summary = "finish copying a killed job's records from this node",
	.usage = usage, .main = collect_main)
