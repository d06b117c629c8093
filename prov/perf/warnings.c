/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Keeps the providers' warnings, whether or not the job logs them.
 *
 * fi_import_log() would do, but a process has one importer, and Mercury needs to be it. So we wrap
 * libfabric's logging functions, and pass on exactly what the job would have logged. A provider may
 * warn with any of its locks held, or from within free(), so nothing here allocates or waits.
 */

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "prov/core/libfabric.h"
#include "prov/mpi/mpi_layer.h"
#include "prov/perf/setup_parts.h"
#include "src/job/settings.h"
#include "src/system/interpose.h"
#include "src/system/system.h"
#include "src/text/text.h"

#define LIBFABRIC_MESSAGE_SIZE 1024
#define LOCK_TRIES 100000

static struct fiscope_libfabric real;
static struct record_warnings before_record;
static struct {
	struct record_warnings *table;
	uint64_t keys[WARNINGS_KEPT];
	bool is_locked;
	bool is_recorded;
} kept = { .table = &before_record };

/*
 * This counts the thread's warnings in progress that the job's log level excludes, and that only
 * our wrappers enabled.
 */
static __thread unsigned int unwanted __attribute__((tls_model("initial-exec")));

/* The wait is bounded, since a signal handler may have interrupted the lock's holder. */
static bool try_lock(void)
{
	for (int i = 0; i < LOCK_TRIES; i++)
		if (!LOAD(kept.is_locked) &&
		    !__atomic_exchange_n(&kept.is_locked, true, __ATOMIC_ACQUIRE))
			return true;
	return false;
}

static bool count_repeat(uint64_t key)
{
	for (size_t i = 0; i < WARNINGS_KEPT; i++) {
		if (LOAD_ACQUIRE(kept.keys[i]) == key) {
			struct record_warning *entry = &LOAD_ACQUIRE(kept.table)->entries[i];

			ATOMIC_ADD(entry->count, 1);
			STORE(entry->last, clock_ns(CLOCK_REALTIME));
			return true;
		}
	}
	return false;
}

/* The last warnings before an abort matter most, so the oldest entry is evicted. */
static struct record_warning *claim_entry(uint64_t key)
{
	struct record_warnings *table = kept.table;
	size_t oldest = 0;

	for (size_t i = 1; i < WARNINGS_KEPT; i++)
		if (LOAD(table->entries[i].last) < LOAD(table->entries[oldest].last))
			oldest = i;
	ATOMIC_ADD(table->lost,
		   __atomic_exchange_n(&table->entries[oldest].count, 0, __ATOMIC_ACQUIRE));
	STORE_RELEASE(kept.keys[oldest], key);
	return &table->entries[oldest];
}

static void make_one_line(char *line, size_t size, const char *message)
{
	size_t len;

	text_copy(line, size, message);
	for (len = 0; line[len]; len++)
		if (line[len] == '\n' || line[len] == '\t')
			line[len] = ' ';
	while (len && line[len - 1] == ' ')
		line[--len] = '\0';
}

static void add_warning(uint64_t key, const char *provider, const char *function, int line,
			const char *message)
{
	struct record_warning *entry;
	char text[sizeof(entry->text)];

	make_one_line(text, sizeof(text), message);
	if (!try_lock()) {
		ATOMIC_ADD(LOAD_ACQUIRE(kept.table)->lost, 1);
		return;
	}
	if (!count_repeat(key)) {
		entry = claim_entry(key);
		entry->first = clock_ns(CLOCK_REALTIME);
		entry->site = mpi_current_site();
		entry->line = (uint32_t)line;
		TEXT_COPY(entry->provider, provider);
		TEXT_COPY(entry->function, function);
		TEXT_COPY(entry->text, text);
		STORE(entry->last, entry->first);
		__atomic_add_fetch(&entry->count, 1, __ATOMIC_RELEASE);
	}
	STORE_RELEASE(kept.is_locked, false);
	startup_log("warning\t%s: %s", provider, text);
}

/* Some code logs without calling fi_log_enabled(), and the job sees that at any FI_LOG_LEVEL. */
static bool job_wants(const struct fi_provider *provider, enum fi_log_subsys subsystem)
{
	int error = errno;
	bool wants = !unwanted || real.log_enabled(provider, FI_LOG_WARN, subsystem);

	unwanted -= !wants;
	errno = error;
	return wants;
}

PRINTF(6, 7)
static void wrap_log(const struct fi_provider *provider, enum fi_log_level level,
		     enum fi_log_subsys subsystem, const char *function, int line,
		     const char *format, ...)
{
	uint64_t key = hash_u64(hash_u64((uintptr_t)function) + (uint64_t)line) | 1;
	bool is_warning = level == FI_LOG_WARN, is_new = is_warning && !count_repeat(key);
	bool is_wanted = !is_warning || job_wants(provider, subsystem);
	char message[LIBFABRIC_MESSAGE_SIZE];
	int error = errno;
	va_list args;

	if (!is_new && !is_wanted)
		return;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	if (is_new)
		add_warning(key, provider->name, function, line, message);
	errno = error;
	if (is_wanted)
		real.log(provider, level, subsystem, function, line, "%s", message);
}

static int wrap_log_enabled(const struct fi_provider *provider, enum fi_log_level level,
			    enum fi_log_subsys subsystem)
{
	if (likely(level != FI_LOG_WARN))
		return real.log_enabled(provider, level, subsystem);
	unwanted += !real.log_enabled(provider, level, subsystem);
	return true;
}

/* If the job logs a rate-limited warning, we keep the limit, and so count only those it shows. */
static int wrap_log_ready(const struct fi_provider *provider, enum fi_log_level level,
			  enum fi_log_subsys subsystem, uint64_t *show_time)
{
	int is_ready = real.log_ready(provider, level, subsystem, show_time);

	if (is_ready || level != FI_LOG_WARN || real.log_enabled(provider, level, subsystem))
		return is_ready;
	unwanted++;
	return true;
}

/* A libfabric that was linked with -Bsymbolic-functions calls its own functions directly. */
static bool calls_by_name(const struct dl_phdr_info *library, const ElfW(Sym) * symbol)
{
	static const int tables[][2] = { { DT_JMPREL, DT_PLTRELSZ }, { DT_RELA, DT_RELASZ } };
	const ElfW(Sym) *symbols = module_table(library, DT_SYMTAB);

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		const ElfW(Rela) *entries = module_table(library, tables[i][0]);

		for (size_t j = module_value(library, tables[i][1]) / sizeof(*entries); j--;)
			if (&symbols[ELF64_R_SYM(entries[j].r_info)] == symbol)
				return true;
	}
	return false;
}

static bool wrap(const struct dl_phdr_info *library, const char *name, void *wrapper)
{
	struct interposition function = { module_symbol(library, name), wrapper, 0 };

	return function.symbol && !interpose(library, &function, 1);
}

/* Returns whether libfabric's built-in providers will reach the wrappers. */
static bool wrap_logging(void)
{
	struct dl_phdr_info library;

	/* Another tool's fi_log() would receive warnings that the job did not ask for. */
	if (!module_find_definer(&library, "fi_log") ||
	    !module_holds(&library, (uintptr_t)real.log))
		return false;
	/* fi_log() is wrapped first, or the warnings that we enable would reach the job's log. */
	if (!wrap(&library, "fi_log", wrap_log) ||
	    !wrap(&library, "fi_log_enabled", wrap_log_enabled))
		return false;
	if (real.log_ready)
		wrap(&library, "fi_log_ready", wrap_log_ready);
	return calls_by_name(&library, module_symbol(&library, "fi_log_enabled"));
}

void warnings_intercept(void)
{
	if (!setting_value(SETTING_PERF_WARNINGS))
		return;
	real = *fiscope_libfabric();
	before_record.unreachable = !wrap_logging();
}

void warnings_record(void)
{
	struct record_warnings *block;

	if (LOAD(kept.is_recorded) || !real.log || !LOAD_ACQUIRE(writer.header) ||
	    __atomic_exchange_n(&kept.is_recorded, true, __ATOMIC_RELAXED))
		return;
	block = writer_append(NEW_BLOCK(BLOCK_WARNINGS, before_record));
	if (!block || !try_lock())
		return;
	/* Making the block may itself have led to a warning. */
	memcpy(block->entries, before_record.entries, sizeof(block->entries));
	STORE_RELEASE(kept.table, block);
	STORE_RELEASE(kept.is_locked, false);
}

void warnings_forked(void)
{
	before_record = (struct record_warnings){ .unreachable = before_record.unreachable };
	memset(&kept, 0, sizeof(kept));
	kept.table = &before_record;
}
