/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/collect/collect.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "src/record/spool.h"
#include "src/text/text.h"
#include "util/command/command.h"

static const char usage[] =
	"Usage: fiscope collect [DIR]\n\n"
	"Copies what killed processes left on this node into the job directory DIR, or into\n"
	"each of your job directories, and frees the node's memory. Run it on every node:\n"
	"  srun --ntasks-per-node=1 fiscope collect DIR\n";

struct search {
	const char *job_dir; /* NULL for any */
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
	char root[SPOOL_PATH_SIZE];

	spool_root(root);
	spool_each(root, visit_if_wanted, &(struct search){ job_dir, visit, arg });
}

/* A process that is running publishes by itself. */
static int publish_unless_running(const char *path)
{
	struct spool spool;
	int error = spool_visit(&spool, path);

	if (!error && !spool_census(&spool, "").running)
		error = spool_publish_now(&spool);
	spool_leave(&spool);
	/* While we were a member, the last of the others could not finish. */
	return error ? error : spool_finish(path);
}

static void collect_spool(const char *path, void *failed)
{
	int error = spool_finish(path);

	if (error == -EBUSY)
		error = publish_unless_running(path);
	if (!error || error == -EBUSY || error == -ENOENT)
		return;
	say("cannot copy the records in %s to their job directory: %s", path, strerror(-error));
	*(bool *)failed = true;
}

bool collect_records(const char *job_dir)
{
	bool failed = false;

	each_spool_of(job_dir, collect_spool, &failed);
	return !failed;
}

static int collect_main(int argc, char **argv)
{
	static const struct option options[] = { { 0 } };
	char *dir = NULL;
	bool collected;

	if (next_option(argc, argv, "", options) != -1 || argc - optind > 1)
		usage_error("collect takes one job directory at most");
	if (optind < argc && !(dir = realpath(argv[optind], NULL))) {
		say("cannot use the job directory %s: %s", argv[optind], strerror(errno));
		return EXIT_FAILURE;
	}
	collected = collect_records(dir);
	free(dir);
	return collected ? EXIT_SUCCESS : EXIT_FAILURE;
}

COMMAND(.name = "collect", .summary = "finish copying a killed job's records from this node",
	.usage = usage, .main = collect_main)
