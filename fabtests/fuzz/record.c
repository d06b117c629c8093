/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Any bytes as the record of two ranks, through the reader and every kind of report. */

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/system.h"
#include "util/report/job.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len);

static char dir[] = "/dev/shm/fiscope-fuzz-XXXXXX";
static char *paths[2];

/* Stand-ins for util/main.c, which libFuzzer's main() displaces. */
void command_register(struct command *command UNUSED)
{
}

int next_option(int argc UNUSED, char **argv UNUSED, const char *letters UNUSED,
		const struct option *options UNUSED)
{
	abort();
}

void usage_error(const char *format UNUSED, ...)
{
	abort();
}

static void clean_up(void)
{
	unlink(paths[0]);
	unlink(paths[1]);
	rmdir(dir);
}

static void save(const uint8_t *bytes, size_t len, int32_t rank)
{
	int fd = open(paths[rank], O_WRONLY | O_CREAT | O_TRUNC, 0600);

	if (fd < 0 || write_all(fd, bytes, len) ||
	    (rank && pwrite(fd, &rank, sizeof(rank), offsetof(struct record_header, rank)) < 0))
		abort();
	close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
	static FILE *sink;
	struct job_options options = { .detail = true, .quiet = true, .keep_latencies = true };
	struct job job;

	if (!sink) {
		sink = must_exist(fopen("/dev/null", "w"));
		must_exist(mkdtemp(dir));
		paths[0] = must_format("%s/0" RECORD_SUFFIX, dir);
		paths[1] = must_format("%s/1" RECORD_SUFFIX, dir);
		atexit(clean_up);
	}
	save(bytes, len, 0);
	save(bytes, len, 1);
	if (job_load_with(&job, dir, &options))
		return 0;
	job_print_text(&job, sink);
	job_print_json(&job, sink);
	job_print_csv(&job, sink);
	job_print_html(&job, sink);
	job_print_prometheus(&job, sink);
	job_free(&job);
	return 0;
}
