/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Who took part. */

#include <string.h>

#include "util/analysis/shares.h"
#include "util/model/traffic.h"
#include "util/views/tables.h"

static const struct column rank_columns[] = {
	COLUMN("rank", "rank", UNIT_PLAIN),
	COLUMN("host", "host", UNIT_TEXT),
	COLUMN("pid", NULL, UNIT_PLAIN),
	COLUMN("provider", NULL, UNIT_TEXT),
	COLUMN("state", "state", UNIT_TEXT),
	COLUMN("domain", NULL, UNIT_TEXT),
	COLUMN("job", NULL, UNIT_TEXT),
	COLUMN("command", NULL, UNIT_TEXT),
	COLUMN("rank_assigned", NULL, UNIT_TEXT),
	COLUMN("complete", NULL, UNIT_TEXT),
	COLUMN("duration_ns", NULL, UNIT_NS),
	COLUMN("stopped", NULL, UNIT_TEXT),
	COLUMN("sent", "sent", UNIT_COUNT),
	COLUMN("sent_bytes", "bytes", UNIT_BYTES),
	COLUMN("received", "received", UNIT_COUNT),
	COLUMN("received_bytes", "bytes", UNIT_BYTES),
	COLUMN("eagain", "EAGAIN", UNIT_COUNT, .dash = true),
	COLUMN("errors", "errors", UNIT_COUNT, .dash = true),
	COLUMN("completion_p50_ns", "completion p50", UNIT_NS),
	COLUMN("completion_p99_ns", "p99", UNIT_NS),
	COLUMN("profiled_ns", NULL, UNIT_NS),
	COLUMN("communicating_ns", NULL, UNIT_NS),
	COLUMN("waiting_ns", NULL, UNIT_NS),
	COLUMN("cpu_wait_ns", NULL, UNIT_NS),
	COLUMN("start_up_ns", NULL, UNIT_NS),
	COLUMN("shutdown_ns", NULL, UNIT_NS),
	COLUMN("exit_status", NULL, UNIT_PLAIN),
	COLUMN("signal", NULL, UNIT_PLAIN),
	COLUMN("pending_at_exit", NULL, UNIT_COUNT),
	COLUMN("idle", NULL, UNIT_PLAIN),
};

static void add_ranks(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t place = 0; place < job->process_count; place++) {
		const struct process *process = &job->processes[place];
		const struct traffic *volume = &job->processes[place].traffic;
		const struct times *times = &job->processes[place].times;
		const struct process_profile *profile = &job->processes[place].profile;
		bool is_idle = process->state == PROCESS_RUNNING && process->flags & RECORD_IDLE;

		if (!job_shows(job, process))
			continue;
		ROW(rows, as_int(process->rank), as_text(process->host), as_int(process->pid),
		    as_text(process->provider),
		    shown_as(is_idle ? "idle" : process_condition(process),
			     as_text(process_state_name(process->state))),
		    as_text(process->domain), as_text(process->job), as_text(process->command),
		    as_bool(process->rank_assigned), as_bool(!(process->flags & RECORD_FULL)),
		    as_uint(process->duration), as_bool(process->stopped_for),
		    as_uint(volume->transmits), as_uint(volume->transmitted_bytes),
		    as_uint(volume->receives), as_uint(volume->received_bytes),
		    as_uint(volume->eagain), as_uint(volume->errors),
		    known_if(volume->p50, as_uint(volume->p50)),
		    known_if(volume->p99, as_uint(volume->p99)),
		    known_if(profile->counted, as_uint(times->whole)),
		    known_if(profile->counted, as_uint(times_communicating(times))),
		    known_if(profile->counted, as_uint(times_waiting(times))),
		    known_if(profile->counted, as_uint(times->cpu_wait)),
		    known_if(profile->counted, as_uint(profile->start_up_ns)),
		    known_if(profile->counted, as_uint(profile->shutdown_ns)),
		    known_if(process->exit_status >= 0, as_int(process->exit_status)),
		    known_if(process->signal, as_int(process->signal)),
		    known_if(process->state == PROCESS_EXITED, as_uint(process->outstanding)),
		    as_bool(is_idle));
	}
}

const struct table ranks_table = {
	.name = "ranks",
	.title = "Ranks",
	COLUMNS(rank_columns),
	.rows = add_ranks,
};

static const struct column info_columns[] = {
	COLUMN("command", NULL, UNIT_TEXT),
	COLUMN("provider", NULL, UNIT_TEXT),
	COLUMN("start", NULL, UNIT_NS),
	COLUMN("duration", NULL, UNIT_NS),
};

static void add_info(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	ROW(rows, as_text(job->processes[0].program), as_text(job->processes[0].provider),
	    as_uint(job->start), as_uint(elapsed(job->start, job->end)));
}

static const struct family info_families[] = {
	{ "job_info", NULL, "command,provider", "The program and provider of the first rank." },
	{ "job_start_time_seconds", "start", "", "When the first rank started." },
	{ "job_duration_seconds", "duration", "", "From then to the last sign of life." },
};

const struct table job_info_table = {
	COLUMNS(info_columns),
	.rows = add_info,
	FAMILIES(info_families),
};

static const struct column state_columns[] = {
	COLUMN("state", NULL, UNIT_TEXT),
	COLUMN("count", NULL, UNIT_COUNT),
};

static void add_states(struct rows *rows, const void *report)
{
	static const char *const conditions[] = { "running", "stopped", "exited", "killed",
						  "unknown" };
	const struct job *job = job_of(report);

	for (size_t kind = 0; kind < ARRAY_SIZE(conditions); kind++) {
		size_t count = 0;

		for (size_t i = 0; i < job->process_count; i++)
			count += job_shows(job, &job->processes[i]) &&
				 !strcmp(process_condition(&job->processes[i]), conditions[kind]);
		ROW(rows, as_text(conditions[kind]), as_uint(count));
	}
}

static const struct family state_families[] = {
	{ "processes", "count", "state", "Processes with a record, by state." },
};

const struct table states_table = {
	COLUMNS(state_columns),
	.rows = add_states,
	FAMILIES(state_families),
};
