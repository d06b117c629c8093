/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Records the times of the steps from the start of the process to its first transfer. */

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "prov/perf/setup_parts.h"
#include "src/system/descriptor.h"
#include "src/system/system.h"

/* This field of /proc/PID/stat is the start time, counting from the one after the name. */
#define START_TIME_FIELD 20

static struct record_startup before_record;
static struct record_startup *startup = &before_record;

static void mark(uint64_t *time)
{
	if (!LOAD(*time))
		STORE(*time, clock_ns(CLOCK_REALTIME));
}

static uint64_t process_began(void)
{
	uint64_t began, since_boot;
	char stat[1024], *field;

	read_small_file(stat, sizeof(stat), "/proc/self/stat");
	field = strrchr(stat, ')');
	for (int i = 0; field && i < START_TIME_FIELD; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return 0;
	began = strtoull(field, NULL, 10) * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
	since_boot = clock_ns(CLOCK_BOOTTIME);
	return began && began <= since_boot ? clock_ns(CLOCK_REALTIME) - (since_boot - began) : 0;
}

void startup_libfabric_begins(void)
{
	mark(&LOAD_ACQUIRE(startup)->libfabric_began);
}

void startup_record(void)
{
	struct record_startup *block;

	before_record.process_began = process_began();
	block = writer_append(NEW_BLOCK(BLOCK_STARTUP, before_record));
	if (block)
		STORE_RELEASE(startup, block);
}

void startup_opened(const struct fiscope_obj *obj)
{
	if (obj->fclass == FISCOPE_CLASS_FABRIC)
		mark(&LOAD_ACQUIRE(startup)->fabric_opened);
	else if (obj->fclass == FISCOPE_CLASS_EP || obj->fclass == FISCOPE_CLASS_SEP ||
		 obj->fclass == FISCOPE_CLASS_PEP)
		mark(&LOAD_ACQUIRE(startup)->endpoint_opened);
}

void startup_transferred(void)
{
	mark(&LOAD_ACQUIRE(startup)->first_transfer);
}

/* A child's record has no start-up block, since its parent did that work. */
void startup_forked(void)
{
	startup = &before_record;
}

/* On another host, the same path in /proc may lead to any file of any process. */
static bool is_start_log(const char *path)
{
	static const char expected[] = "/memfd:" START_LOG_NAME;
	char target[sizeof(expected)] = "";

	return readlink(path, target, sizeof(target) - 1) > 0 && !strcmp(target, expected);
}

void startup_log(const char *format, ...)
{
	const char *path = secure_getenv(START_LOG_VARIABLE);
	char text[512];
	va_list args;
	size_t len;
	int fd;

	if (!path || LOAD_ACQUIRE(writer.header) || !is_start_log(path))
		return;
	fd = fd_open(path, O_WRONLY | O_APPEND | O_NONBLOCK);
	if (fd < 0)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	len = strcspn(text, "\n");
	text[len++] = '\n';
	if ((uint64_t)lseek(fd, 0, SEEK_END) < START_LOG_LIMIT &&
	    within_file_size_limit(START_LOG_LIMIT + sizeof(text)))
		write_all(fd, text, len);
	close(fd);
}
