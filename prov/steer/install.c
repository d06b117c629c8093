/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/install.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "prov/steer/active.h"
#include "prov/steer/counter.h"
#include "prov/steer/outbox.h"
#include "prov/steer/packets.h"
#include "prov/steer/totals.h"
#include "src/rules/change.h"

#define TOTALS_INTERVAL_NS (100 * NS_PER_MS)
#define TOTALS_PER_TICK 2048

static struct {
	pthread_mutex_t lock;
	struct rule_set *set;
	bool stopped;
	size_t next_to_report;
	uint64_t totals_due;
} rules = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* Formats the errors as lines, and frees them. If emits is true, each also becomes an event. */
static char *explain(struct rule_errors *errors, const char *source, uint64_t start, bool emits)
{
	char text[RULE_ERROR_TEXT_SIZE], *lines = NULL;
	size_t len;
	FILE *out = errors->count ? open_memstream(&lines, &len) : NULL;

	for (const struct rule_error *error = errors->list; error < errors->list + errors->count;
	     error++) {
		rule_error_format(error, source, text, sizeof(text));
		if (out)
			fprintf(out, "%s\n", text);
		if (emits)
			fiscope_emit(&(struct fiscope_event){
				.kind = FISCOPE_EVENT_RULE,
				.name = *error->rule ? error->rule : source,
				.text = text,
				.rule = { FISCOPE_RULE_REFUSED, rule_backend_names[error->backend],
					  elapsed(start, fiscope_now()) },
			});
	}
	if (out)
		fclose(out);
	free(errors);
	return lines;
}

static bool is_new(const struct rule *rule, const struct rule_set *old)
{
	return rule_set_find(old, rule->name) != rule;
}

/* The work is done for the whole set at once, so each rule is given an equal share of the time. */
static void emit_changes(const struct rule_set *old, const struct rule_set *set, uint64_t took)
{
	size_t changes = 0;

	for (size_t i = 0; i < rule_set_size(set); i++)
		changes += !set->rules[i]->place && is_new(set->rules[i], old);
	for (size_t i = 0; i < rule_set_size(old); i++)
		changes += !old->rules[i]->place && !rule_set_find(set, old->rules[i]->name);
	took = max_u64(1, took / max_u64(1, changes));
	for (size_t i = 0; i < rule_set_size(old); i++) {
		const struct rule *successor = rule_set_find(set, old->rules[i]->name);

		if (!successor)
			totals_emit(old->rules[i], FISCOPE_RULE_REMOVED, took);
		else if (successor != old->rules[i] && !successor->place)
			totals_report(old->rules[i]);
	}
	for (size_t i = 0; i < rule_set_size(set); i++) {
		const struct rule *before = rule_set_find(old, set->rules[i]->name);

		if (before != set->rules[i])
			totals_emit(set->rules[i],
				    before ? FISCOPE_RULE_CHANGED : FISCOPE_RULE_INSTALLED, took);
	}
}

/* A rule's totals last as long as any set holds the rule. */
static void free_replaced(struct rule_set *old)
{
	for (size_t i = 0; i < rule_set_size(old); i++)
		if (old->rules[i]->references == 1)
			totals_free(old->rules[i]);
	rule_set_free(old);
}

static int out_of_memory(struct rule_errors *errors)
{
	rule_errors_no_memory(errors);
	return -FI_ENOMEM;
}

/* Takes ownership of the set, even on failure. */
static int commit(struct rule_set *set, uint64_t start, struct rule_errors *errors)
{
	struct active_set *active = NULL;
	uint64_t now = fiscope_now(), on_packets;
	struct rule_set *old = rules.set;
	int error = 0;
	bool unused;

	for (size_t i = 0; i < set->rule_count && !error; i++)
		if (!set->rules[i]->place && !set->rules[i]->state &&
		    !totals_start(set->rules[i], now))
			error = out_of_memory(errors);
	if (!error && !(active = active_prepare(set)))
		error = out_of_memory(errors);
	on_packets = fiscope_now();
	if (!error && !packets_replace(set, errors))
		error = -FI_EOPNOTSUPP;
	if (error) {
		active_free(active);
		rule_set_free(set);
		return error;
	}
	on_packets = elapsed(on_packets, fiscope_now());
	unused = active_swap(active);
	rules.set = set;
	emit_changes(old, set, elapsed(start + on_packets, fiscope_now()));
	if (unused)
		free_replaced(old);
	return 0;
}

/* Takes the lock, even on failure. */
static int begin_change(struct rule_errors *errors)
{
	pthread_mutex_lock(&rules.lock);
	if (!rules.stopped)
		return 0;
	rule_errors_add(errors, NULL, "the process is ending");
	return -FI_ESHUTDOWN;
}

/*
 * If bytes is NULL, source is the path of a file to read. struct rule_errors is too large for the
 * caller's stack.
 */
int install_text(const char *bytes, size_t len, bool replaces, const char *source, char **why)
{
	struct rule_errors *errors = calloc(1, sizeof(*errors));
	struct rule_list given = { 0 };
	uint64_t start = fiscope_now();
	char *read = NULL;
	bool parsed;
	int error;

	*why = NULL;
	if (!errors)
		return -FI_ENOMEM;
	if (!bytes)
		bytes = read = rule_file_read(source, &len, errors);
	parsed = bytes && rule_list_parse(&given, bytes, len, errors);
	free(read);
	error = begin_change(errors);
	if (!error) {
		struct rule_set *set =
			parsed ? rule_set_with(rules.set, &given, replaces, errors) : NULL;

		error = set		      ? commit(set, start, errors) :
			errors->lacked_memory ? -FI_ENOMEM :
						-FI_EINVAL;
	}
	*why = explain(errors, source, start, !rules.stopped);
	rule_list_free(&given);
	pthread_mutex_unlock(&rules.lock);
	return error;
}

int install_file(const char *path, char **why)
{
	return install_text(NULL, 0, true, path, why);
}

int install_remove(const char *const *names, size_t count, const char *source, char **why)
{
	struct rule_errors *errors = calloc(1, sizeof(*errors));
	uint64_t start = fiscope_now();
	bool all_exist;
	int error;

	*why = NULL;
	if (!errors)
		return -FI_ENOMEM;
	error = begin_change(errors);
	if (!error && !rule_set_has_all(rules.set, names, count, errors))
		error = -FI_ENOENT;
	all_exist = !error;
	if (all_exist) {
		struct rule_set *set = rule_set_without(rules.set, names, count, errors);

		error = set		      ? commit(set, start, errors) :
			errors->lacked_memory ? -FI_ENOMEM :
						-FI_EBUSY;
	}
	*why = explain(errors, source, start, all_exist);
	pthread_mutex_unlock(&rules.lock);
	return error;
}

int install_query(const char *name, struct fiscope_steer_totals *totals)
{
	const struct rule *rule;

	pthread_mutex_lock(&rules.lock);
	rule = rule_set_find(rules.set, name);
	if (rule)
		*totals = totals_of(rule);
	pthread_mutex_unlock(&rules.lock);
	return rule ? 0 : -FI_ENOENT;
}

int install_name_object(const char *name, enum fiscope_steer_object kind, void *object,
			void *ibv_context)
{
	int error;

	pthread_mutex_lock(&rules.lock);
	error = packets_name_object(name,
				    kind == FISCOPE_STEER_QP ? PACKET_OBJECT_QP : PACKET_OBJECT_TIR,
				    object, ibv_context);
	pthread_mutex_unlock(&rules.lock);
	return error;
}

void install_list(FILE *out)
{
	pthread_mutex_lock(&rules.lock);
	for (size_t i = 0; i < rule_set_size(rules.set); i++) {
		const struct rule *rule = rules.set->rules[i];
		struct fiscope_steer_totals totals = totals_of(rule);

		fprintf(out, "%s\t%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%s\n", rule->name,
			rule_backend_names[rule_backend_of(rule)], totals.hits, totals.bytes,
			totals.unhonoured, rule->text);
	}
	pthread_mutex_unlock(&rules.lock);
}

/* A large set is reported over several calls of install_tick(). */
static void report_some_totals(uint64_t now)
{
	size_t count = rule_set_size(rules.set);

	for (size_t i = 0; i < TOTALS_PER_TICK && rules.next_to_report < count; i++)
		totals_report(rules.set->rules[rules.next_to_report++]);
	if (rules.next_to_report < count)
		return;
	rules.next_to_report = 0;
	rules.totals_due = now + TOTALS_INTERVAL_NS;
}

void install_tick(uint64_t now)
{
	if (pthread_mutex_trylock(&rules.lock))
		return;
	if (now >= rules.totals_due)
		report_some_totals(now);
	packets_tick(now);
	if (!active_may_hold() && held_is_idle() && outboxes_are_empty() && counters_are_settled())
		subscriptions_end();
	pthread_mutex_unlock(&rules.lock);
}

void install_report(void)
{
	if (pthread_mutex_trylock(&rules.lock))
		return;
	for (size_t i = 0; i < rule_set_size(rules.set); i++)
		totals_report(rules.set->rules[i]);
	pthread_mutex_unlock(&rules.lock);
}

/* exit() may come from a signal handler that interrupted the lock's holder. */
void install_stop(void)
{
	struct timespec deadline = { .tv_sec = time(NULL) + 5 };

	if (pthread_mutex_timedlock(&rules.lock, &deadline))
		return;
	rules.stopped = true;
	for (size_t i = 0; i < rule_set_size(rules.set); i++)
		if (totals_of(rules.set->rules[i]).hits ||
		    (!rules.set->rules[i]->place && state_of(rules.set->rules[i])->reported_hits))
			totals_report(rules.set->rules[i]);
	packets_stop();
	pthread_mutex_unlock(&rules.lock);
}

void install_forked(void)
{
	pthread_mutex_init(&rules.lock, NULL);
	packets_forked();
	totals_forked(rules.set ? rules.set->rules : NULL, rule_set_size(rules.set));
}
