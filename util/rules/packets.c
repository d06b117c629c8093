/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/rules/packets.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>

#include "src/packet/packet.h"
#include "src/text.h"
#include "src/units.h"
#include "util/command.h"
#include "util/install.h"
#include "util/table.h"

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

static void print_statuses(struct packet_rules *rules, const char *title)
{
	struct table table = TABLE("<rule", "<device", "<back end", "install", "hits", "bytes");
	const struct packet_status *status;

	for (size_t i = 0; (status = packet_status(rules, i)); i++) {
		table_text(&table, status->rule->name);
		table_text(&table, status->rule->place->device);
		table_text(&table, rule_backend_names[status->backend]);
		table_text(&table, words_of_ns(status->install_ns).text);
		table_text(&table, words_of_count(status->count.hits).text);
		table_text(&table, words_of_bytes(status->count.bytes).text);
	}
	table_print(&table, title, stdout);
	fflush(stdout);
}

/* A signal must not cut an install short. */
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

static void add_row(const struct packet_found *found, void *arg)
{
	struct table *table = arg;

	table_text(table, found->rule);
	table_text(table, found->device);
	table_text(table, found->direction == DIRECTION_EGRESS ? "egress" : "ingress");
	table_text(table, found->in_hardware ? "tc, offloaded" : "tc");
	table_text(table, found->state == PACKET_STANDING ? "no job" :
			  found->state == PACKET_RUNNING  ? "running job" :
							    "left over");
	table_text(table, words_of_count(found->count.hits).text);
	table_text(table, words_of_bytes(found->count.bytes).text);
}

int packets_list(void)
{
	struct table table =
		TABLE("<rule", "<device", "<direction", "<back end", "<owner", "hits", "bytes");
	struct packet_owner owner = owner_for(NULL);
	struct rule_errors errors = { 0 };

	if (!packet_list(&owner, add_row, &table, &errors) && !table.count)
		puts("No rule of fiscope's is on this node's packets.");
	table_print(&table, "Rules on this node's packets", stdout);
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
	int removed = packet_clear(&owner, PACKET_STANDING | PACKET_LEFT_OVER, &errors);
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
