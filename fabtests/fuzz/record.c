/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Passes any bytes, as a node file or as two ranks' records, to the reader and every report. */

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/record/node_file.h"
#include "src/system/system.h"
#include "util/model/symbols.h"
#include "util/system/helper.h"
#include "util/table/formats.h"
#include "util/views/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len);

static char dir[] = "/dev/shm/fiscope-fuzz-XXXXXX";
static char *rank_paths[2], *node_path, *symbols_path;

/* These stubs replace util/command/main.c, since libFuzzer has its own main(). */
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

/* Mocks fiscope-symbolize, since a process for each input would take most of the time. */
char *helper_output(const char *name UNUSED, const char *const *args UNUSED, const char *input,
		    char **problem)
{
	static const char *const functions[] = { "main", "solve", "MPI_Recv", "MPI_Allreduce" };
	char *answer;
	size_t size;
	FILE *out = must_exist(open_memstream(&answer, &size));

	for (const char *line = input; *line; line = strchr(line, '\n') + 1) {
		const char *field = strchr(line, '\t') + 1;
		unsigned long offset = strtoul(field, NULL, 16);

		if (*line == 'm')
			fprintf(out, "module\t%.*s\tcomplete\n", (int)strcspn(field, "\t"), field);
		else
			fprintf(out, "frame\t%lx\t%s\t%s\tjob.c\t%lu\n", offset,
				functions[offset / 4 % ARRAY_SIZE(functions)],
				functions[offset % ARRAY_SIZE(functions)], offset % 100);
	}
	fclose(out);
	*problem = NULL;
	return answer;
}

static void remove_files(void)
{
	unlink(rank_paths[0]);
	unlink(rank_paths[1]);
	unlink(node_path);
	unlink(symbols_path);
}

static void clean_up(void)
{
	remove_files();
	rmdir(dir);
}

static void save(const char *path, const void *bytes, size_t len)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	if (fd < 0 || write_all(fd, bytes, len))
		abort();
	close(fd);
}

static bool fits(uint64_t offset, size_t size, size_t len)
{
	return offset % sizeof(uint64_t) == 0 && offset <= len && size <= len - offset;
}

static void mend_page_hash(char *file, size_t len, uint64_t at)
{
	struct node_page *page = fits(at, sizeof(*page), len) ? (void *)(file + at) : NULL;

	if (page && fits(page->offset, NODE_PAGE_SIZE, len))
		page->hash = node_page_hash(file + page->offset);
}

/* Without this, the reader would reject nearly every mutation at a checksum. */
static void mend_checksums(char *file, size_t len)
{
	struct node_header *header = (void *)file;
	uint64_t at = header->entries_offset, pages_left = len / NODE_PAGE_SIZE;

	for (uint64_t n = 0; n < header->entry_count && fits(at, sizeof(struct node_entry), len);
	     n++) {
		const struct node_entry *entry = (void *)(file + at);

		for (uint64_t i = 0; pages_left && i < node_page_count(entry->size);
		     i++, pages_left--)
			mend_page_hash(file, len,
				       entry->pages_offset + i * sizeof(struct node_page));
		at += sizeof(*entry);
	}
	header->checksum = node_header_checksum(header);
}

static void save_job(const uint8_t *bytes, size_t len)
{
	char *copy = memcpy(must_exist(malloc(len + 1)), bytes, len);

	remove_files();
	if (len >= sizeof(struct node_header) &&
	    !memcmp(bytes, NODE_FILE_MAGIC, strlen(NODE_FILE_MAGIC))) {
		mend_checksums(copy, len);
		save(node_path, copy, len);
	} else {
		save(rank_paths[0], copy, len);
		if (len >= sizeof(struct record_header))
			((struct record_header *)copy)->rank = 1;
		save(rank_paths[1], copy, len);
	}
	free(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
	static FILE *sink;
	struct job_options options = { .detail = true, .keep_latencies = true };
	struct report report;

	if (!sink) {
		sink = must_exist(fopen("/dev/null", "w"));
		must_exist(mkdtemp(dir));
		rank_paths[0] = must_format("%s/0" RECORD_SUFFIX, dir);
		rank_paths[1] = must_format("%s/1" RECORD_SUFFIX, dir);
		node_path = must_format("%s/node" NODE_FILE_SUFFIX, dir);
		symbols_path = must_format("%s/" SYMBOLS_FILE, dir);
		atexit(clean_up);
	}
	save_job(bytes, len);
	if (report_load(&report, dir, &options, true))
		return 0;
	report_print_text(&report, sink);
	report_print_json(&report, sink);
	EACH_TABLE (listed)
		table_print_csv(listed->table, &report, sink);
	report_print_html(&report, sink);
	report_print_prometheus(&report, sink);
	report_free(&report);
	return 0;
}
