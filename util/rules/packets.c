/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/rules/packets.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>

#include "src/packet/packet.h"
#include "src/text/text.h"
#include "util/command/command.h"
#include "util/system/install.h"
#include "util/table/formats.h"

static void warn(const char *name UNUSED, const char *text)
{
	say("%s", text);
}

static struct packet_owner owner_for(const char *job_dir)
{
	static char module_dir[PATH_MAX];

	snprintf(module_dir, sizeof(module_dir), "%s/../fiscope", install_hook_dir());
	return (struct packet_owner){ module_dir, job_dir, job_dir, NULL, warn };
}

static int report_errors(const struct rule_errors *errors, const char *source)
{
	char text[RULE_ERROR_TEXT_SIZE];

	for (size_t i = 0; i < errors->count; i++)
		say("%s", source ? rule_error_format(&errors->list[i], source, text, sizeof(text)) :
				   errors->list[i].cause);
	return errors->count ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The statuses are copied, since the counts change while the table is laid out. */
struct statuses {
	struct packet_status *list;
	size_t count;
};

#define STATUS_COLUMNS(COLUMN)                                                   \
	COLUMN(name, "rule", UNIT_TEXT, row->rule->name)                         \
	COLUMN(device, "device", UNIT_TEXT, row->rule->place->device)            \
	COLUMN(backend, "back end", UNIT_TEXT, rule_backend_names[row->backend]) \
	COLUMN(install_ns, "install", UNIT_NS, row->install_ns)                  \
	COLUMN(hits, "hits", UNIT_COUNT, row->count.hits)                        \
	COLUMN(bytes, "bytes", UNIT_BYTES, row->count.bytes)
DEFINE_COLUMNS(status_columns, struct packet_status, STATUS_COLUMNS);

static void add_statuses(struct rows *rows, const void *source)
{
	const struct statuses *statuses = source;

	for (size_t i = 0; i < statuses->count; i++)
		rows_add(rows, &statuses->list[i]);
}

static void print_statuses(struct packet_rules *rules, const char *title)
{
	struct table table = { .title = title, .columns = &status_columns, .rows = add_statuses };
	struct statuses statuses = { 0 };
	const struct packet_status *status;

	while ((status = packet_status(rules, statuses.count)))
		*PUSH(statuses.list, statuses.count) = *status;
	table_print_text(&table, &statuses, NULL, stdout);
	fflush(stdout);
	free(statuses.list);
}

/* Signals are blocked, so that none leaves the rules half installed. */
static void install(struct packet_rules *rules, struct rule_errors *errors)
{
	sigset_t endings;

	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigaddset(&endings, SIGHUP);
	sigprocmask(SIG_BLOCK, &endings, NULL);
	if (!packet_install(rules, errors))
		return;
	print_statuses(rules, "Installed");
	if (packet_outlives_us(rules))
		return;
	say("verbs and mlx5 rules last as long as this command; end it with Ctrl-C");
	while (sigwaitinfo(&endings, NULL) < 0)
		;
	packet_remove(rules);
	print_statuses(rules, "Removed");
}

int packets_apply(const struct rule_set *set, const char *source, bool dry_run)
{
	struct packet_owner owner = owner_for(NULL);
	struct rule_errors errors = { 0 };
	struct packet_rules *rules;

	if (!set->packet_rule_count)
		return EXIT_SUCCESS;
	rules = packet_plan(set, &owner, &errors);
	if (rules && dry_run)
		packet_describe(rules, stdout);
	else if (rules)
		install(rules, &errors);
	packet_free(rules);
	return report_errors(&errors, source);
}

struct node_rules {
	struct packet_found *list;
	size_t count;
};

static void keep_rule(const struct packet_found *found, void *arg)
{
	struct node_rules *rules = arg;

	*PUSH(rules->list, rules->count) = *found;
}

static const char *owner_name(const struct packet_found *found)
{
	if (found->state == PACKET_PERSISTENT)
		return "no job";
	return found->state == PACKET_RUNNING ? "running job" : "left over";
}

#define NODE_COLUMNS(COLUMN)                                                              \
	COLUMN(name, "rule", UNIT_TEXT, row->rule)                                        \
	COLUMN(device, "device", UNIT_TEXT, row->device)                                  \
	COLUMN(direction, "direction", UNIT_TEXT,                                         \
	       row->direction == DIRECTION_EGRESS ? "egress" : "ingress")                 \
	COLUMN(backend, "back end", UNIT_TEXT, row->in_hardware ? "tc, offloaded" : "tc") \
	COLUMN(owner, "owner", UNIT_TEXT, owner_name(row))                                \
	COLUMN(hits, "hits", UNIT_COUNT, row->count.hits)                                 \
	COLUMN(bytes, "bytes", UNIT_BYTES, row->count.bytes)
DEFINE_COLUMNS(node_columns, struct packet_found, NODE_COLUMNS);

static void add_node_rules(struct rows *rows, const void *source)
{
	const struct node_rules *rules = source;

	for (size_t i = 0; i < rules->count; i++)
		rows_add(rows, &rules->list[i]);
}

int packets_list(void)
{
	static const struct table table = { .title = "Rules on this node's packets",
					    .columns = &node_columns,
					    .rows = add_node_rules };
	struct packet_owner owner = owner_for(NULL);
	struct rule_errors errors = { 0 };
	struct node_rules rules = { 0 };

	if (!packet_list(&owner, keep_rule, &rules, &errors) && !rules.count)
		puts("No rule of fiscope's is on this node's packets.");
	table_print_text(&table, &rules, NULL, stdout);
	free(rules.list);
	return report_errors(&errors, NULL);
}

static void count_rule(const struct packet_found *found UNUSED, void *arg)
{
	++*(size_t *)arg;
}

int packets_clear(void)
{
	struct packet_owner owner = owner_for(NULL);
	struct rule_errors errors = { 0 };
	int removed = packet_clear(&owner, PACKET_PERSISTENT | PACKET_LEFT_OVER, &errors);
	size_t kept = 0;

	if (removed >= 0 && !packet_list(&owner, count_rule, &kept, &errors)) {
		printf("Removed %d rule%s on packets", removed, removed == 1 ? "" : "s");
		if (kept)
			printf("; kept %zu of running jobs", kept);
		puts(".");
	}
	return report_errors(&errors, NULL);
}

void packets_clear_job(const char *dir)
{
	struct packet_owner owner = owner_for(dir);
	struct rule_errors errors = { 0 };

	if (packet_left_traces(dir))
		packet_clear(&owner, PACKET_LEFT_OVER, &errors);
	report_errors(&errors, NULL);
}
