/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/packets.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <fiscope/hook.h>

#include "src/system/system.h"
#include "src/text/text.h"

#define REFRESH_NS (100 * NS_PER_MS)
/*
 * With many rules, packet_refresh() runs less often, so as to take at most 1/REFRESH_DUTY of a CPU.
 * Its cost is measured in CPU time, since elapsed time would make it very rare on a busy node.
 */
#define REFRESH_DUTY 20

static struct packet_owner owner;
static struct packet_object *objects;
static struct packet_rules *installed;
static uint64_t next_refresh;

static void warn(const char *name, const char *text)
{
	fiscope_warn(name, "%s", text);
}

static void init_owner(void)
{
	static char module_dir[PATH_MAX], job[PATH_MAX];
	Dl_info self;

	if (owner.job)
		return;
	if (dladdr(&owner, &self) && realpath(self.dli_fname, module_dir))
		*strrchr(module_dir, '/') = '\0';
	if (*fiscope_job()->id)
		TEXT_COPY(job, fiscope_job()->id);
	else
		snprintf(job, sizeof(job), "%d", getpid());
	owner.module_dir = module_dir;
	owner.job_is_dir = fiscope_job_dir();
	owner.job = owner.job_is_dir ? fiscope_job_dir() : job;
	owner.warn = warn;
}

static void emit(const struct packet_status *status, enum fiscope_rule_outcome outcome)
{
	STORE(status->rule->hits, status->count.hits);
	STORE(status->rule->bytes, status->count.bytes);
	fiscope_emit(&(struct fiscope_event){
		.kind = FISCOPE_EVENT_RULE,
		.name = status->rule->name,
		.text = status->rule->text,
		.rule = { .outcome = outcome,
			  .backend = rule_backend_names[status->backend],
			  .elapsed_ns = status->install_ns,
			  .alters = status->rule->alters,
			  .hits = status->count.hits,
			  .bytes = status->count.bytes },
	});
}

static void emit_all(struct packet_rules *rules, enum fiscope_rule_outcome outcome)
{
	struct packet_status *status;

	for (size_t i = 0; (status = packet_status(rules, i)); i++) {
		bool is_changed = outcome == FISCOPE_RULE_CHANGED ? status->changed :
				  outcome == FISCOPE_RULE_COUNTED ? status->counted :
								    true;

		status->counted = false;
		if (is_changed)
			emit(status, outcome);
	}
}

static void remove_installed(enum fiscope_rule_outcome outcome)
{
	if (!installed)
		return;
	packet_remove(installed);
	emit_all(installed, outcome);
	packet_free(installed);
	installed = NULL;
}

static bool put_in_place(struct packet_rules *rules, struct rule_errors *errors)
{
	if (!installed || !packet_is_like(rules, installed)) {
		if (!packet_install(rules, errors))
			return false;
		remove_installed(FISCOPE_RULE_REMOVED);
		emit_all(rules, FISCOPE_RULE_INSTALLED);
		return true;
	}
	packet_refresh(installed);
	emit_all(installed, FISCOPE_RULE_COUNTED);
	if (!packet_adopt(rules, installed, errors))
		return false;
	packet_free(installed);
	emit_all(rules, FISCOPE_RULE_CHANGED);
	return true;
}

bool packets_replace(const struct rule_set *set, struct rule_errors *errors)
{
	struct packet_rules *rules;

	if (!set || !set->packet_rule_count) {
		remove_installed(FISCOPE_RULE_REMOVED);
		return true;
	}
	init_owner();
	rules = packet_plan(set, &owner, errors);
	if (!rules || !put_in_place(rules, errors)) {
		packet_free(rules);
		return false;
	}
	installed = rules;
	return true;
}

void packets_tick(uint64_t now)
{
	uint64_t cpu_before, cost;

	if (!installed || now < next_refresh)
		return;
	cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	packet_refresh(installed);
	emit_all(installed, FISCOPE_RULE_COUNTED);
	cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
	next_refresh = fiscope_now() + max_u64(REFRESH_NS, REFRESH_DUTY * cost);
}

/*
 * A rule that ends with its job is not reported as removed, just as for rules on libfabric calls.
 */
void packets_stop(void)
{
	remove_installed(FISCOPE_RULE_COUNTED);
}

void packets_forked(void)
{
	packet_free(installed);
	installed = NULL;
}

int packets_name_object(const char *name, enum packet_object_kind kind, void *object,
			void *ibv_context)
{
	struct packet_object **link = &objects, *named;

	if (!name || !*name || strlen(name) > RULE_NAME_MAX || (object && !ibv_context))
		return -EINVAL;
	while (*link && strcasecmp((*link)->name, name) != 0)
		link = &(*link)->next;
	named = *link;
	if (named && installed && packet_uses_object(installed, named))
		return -EBUSY;
	if (!object) {
		if (!named)
			return -ENOENT;
		*link = named->next;
		free(named);
	} else if (named || (named = *link = calloc(1, sizeof(*named)))) {
		TEXT_COPY(named->name, name);
		named->kind = kind;
		named->object = object;
		named->context = ibv_context;
	} else {
		return -ENOMEM;
	}
	owner.objects = objects;
	return 0;
}
