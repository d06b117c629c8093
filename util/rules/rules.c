/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/rules/rules.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "src/text/text.h"
#include "src/text/units.h"
#include "util/rules/packets.h"

#define DEFAULT_TIMEOUT_S 30

static const char usage[] =
	"Usage: fiscope rules check FILE...\n"
	"       fiscope rules apply [--add] [--dry-run] FILE [DIR]\n"
	"       fiscope rules list [--json] [DIR]\n"
	"       fiscope rules clear [DIR [NAME...]]\n\n"
	"Checks flow rules, or works on those of the running job whose directory is DIR.\n"
	"With no DIR it works on this node's packet rules. The language is in fiscope-rules(5).\n\n"
	"  --add                 keep the job's other rules, rather than replace them all\n"
	"  --dry-run             print what would be installed\n"
	"  --json                list as JSON\n"
	"  --rank N              ask only this rank\n"
	"  --timeout SECONDS     how long to wait for the job (default: 30)\n";

/* Each option's value is also its bit in a mask. */
enum { ADD = 1 << 8, DRY_RUN = 1 << 9, JSON = 1 << 10, RANK = 1 << 11, TIMEOUT = 1 << 12 };

static const struct option options[] = {
	{ "add", no_argument, NULL, ADD },
	{ "dry-run", no_argument, NULL, DRY_RUN },
	{ "json", no_argument, NULL, JSON },
	{ "rank", required_argument, NULL, RANK },
	{ "timeout", required_argument, NULL, TIMEOUT },
	{ 0 },
};

struct call {
	int options;
	char **operands;
	int operand_count;
	struct job_request job;
};

static void allow_only(const struct call *call, int allowed, const char *where)
{
	for (const struct option *option = options; option->name; option++)
		if (call->options & ~allowed & option->val)
			usage_error("--%s has no meaning %s", option->name, where);
}

static const char *plural(size_t count, const char *ending)
{
	return count == 1 ? "" : ending;
}

static void warn_of_unreachable_tables(const struct rule_file *file)
{
	for (size_t d = 0; d < file->set->domain_count; d++) {
		const struct rule_domain *domain = file->set->domains[d];

		for (size_t t = 1; t < domain->table_count; t++)
			if (!domain->tables[t]->is_entered)
				say("%s:%u: warning: nothing leads to table '%s'; add 'goto %s' to a rule",
				    file->path, domain->tables[t]->rules[0]->line,
				    domain->tables[t]->name, domain->tables[t]->name);
	}
}

static int check(struct call *call)
{
	int status = EXIT_SUCCESS;

	allow_only(call, 0, "for check");
	if (!call->operand_count)
		usage_error("check needs a rule file");
	for (int i = 0; i < call->operand_count; i++) {
		struct rule_file file;

		if (!rule_file_open(&file, call->operands[i], false)) {
			status = EXIT_FAILURE;
			continue;
		}
		warn_of_unreachable_tables(&file);
		printf("%s: %s rule%s, no errors\n", text_printable(file.path).text,
		       format_count(file.set->rule_count).text, plural(file.set->rule_count, "s"));
		rule_file_close(&file);
	}
	return status;
}

static int change_job(const struct job_request *request, const char *done)
{
	struct job_outcome outcome;
	bool complete = job_ask(request, &outcome);

	if (outcome.done)
		printf("%s in %zu process%s\n", done, outcome.done, plural(outcome.done, "es"));
	if (outcome.queued)
		printf("Queued for %zu process%s with no fabric open, until one is opened\n",
		       outcome.queued, plural(outcome.queued, "es"));
	return complete ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int show_plan(const struct rule_file *file)
{
	const struct rule_domain *ops = file->set->ops;

	for (size_t t = 0; ops && t < ops->table_count; t++)
		for (size_t i = 0; i < ops->tables[t]->rule_count; i++)
			printf("ops: %s\n", ops->tables[t]->rules[i]->text);
	return file->set->packet_rule_count ? packets_apply(file->set, file->path, true) :
					      EXIT_SUCCESS;
}

static int apply_file(struct call *call, const struct rule_file *file)
{
	if (call->options & DRY_RUN)
		return show_plan(file);
	if (call->job.dir) {
		call->job.verb = call->options & ADD ? VERB_ADD : VERB_REPLACE;
		call->job.source = file->path;
		call->job.body = file->bytes;
		call->job.body_len = file->len;
		return change_job(&call->job, "Applied");
	}
	if (!file->set->ops)
		return packets_apply(file->set, file->path, false);
	say("%s has rules on operations, which need a running job: give its directory too",
	    file->path);
	return EXIT_FAILURE;
}

static bool is_directory(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

static int apply(struct call *call)
{
	struct rule_file file;
	bool dir_first;
	int status;

	if (call->operand_count < 1 || call->operand_count > 2)
		usage_error("apply takes a rule file, and the directory of a job");
	dir_first = call->operand_count == 2 && is_directory(call->operands[0]);
	call->job.dir = call->operands[!dir_first];
	allow_only(call, call->job.dir ? ~JSON : DRY_RUN,
		   call->job.dir ? "for apply" : "without a job directory");
	if (!rule_file_open(&file, call->operands[dir_first],
			    call->options & ADD && !(call->options & DRY_RUN)))
		return EXIT_FAILURE;
	status = apply_file(call, &file);
	rule_file_close(&file);
	return status;
}

static int list(struct call *call)
{
	if (call->operand_count > 1)
		usage_error("list takes one job directory");
	call->job.dir = call->operands[0];
	allow_only(call, call->job.dir ? JSON | RANK | TIMEOUT : 0,
		   call->job.dir ? "for list" : "without a job directory");
	return call->job.dir ? list_job_rules(&call->job, call->options & JSON) : packets_list();
}

static int clear(struct call *call)
{
	char *names = NULL;
	FILE *lines;
	int status;

	call->job.dir = call->operands[0];
	allow_only(call, call->job.dir ? RANK | TIMEOUT : 0,
		   call->job.dir ? "for clear" : "without a job directory");
	if (!call->job.dir)
		return packets_clear();
	for (int i = 1; i < call->operand_count; i++)
		if (!*call->operands[i] || strchr(call->operands[i], '\n'))
			usage_error("'%s' is not the name of a rule", call->operands[i]);
	lines = must_exist(open_memstream(&names, &call->job.body_len));
	for (int i = 1; i < call->operand_count; i++)
		fprintf(lines, "%s\n", call->operands[i]);
	fclose(lines);
	call->job.verb = VERB_REMOVE;
	call->job.body = must_exist(names);
	status = change_job(&call->job, "Cleared");
	free(names);
	return status;
}

static int whole_number(const char *option, const char *text, long least)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (*end || end == text || value < least || value > INT_MAX)
		usage_error("%s takes a whole number from %ld, not '%s'", option, least, text);
	return (int)value;
}

static int rules_main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*run)(struct call *call);
	} verbs[] = {
		{ "check", check }, { "apply", apply }, { "list", list }, { "clear", clear }
	};
	struct call call = { .job = { .rank = EVERY_RANK,
				      .timeout_ns = DEFAULT_TIMEOUT_S * NS_PER_S,
				      .source = "fiscope rules" } };
	struct suggestion suggestion = { 0 };

	for (int option; (option = next_option(argc, argv, "", options)) != -1;) {
		call.options |= option;
		if (option == RANK)
			call.job.rank = whole_number("--rank", optarg, 0);
		else if (option == TIMEOUT)
			call.job.timeout_ns =
				(uint64_t)whole_number("--timeout", optarg, 1) * NS_PER_S;
	}
	if (optind == argc)
		usage_error("rules needs one of check, apply, list and clear");
	suggestion.typed = argv[optind];
	call.operands = argv + optind + 1;
	call.operand_count = argc - optind - 1;
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
		if (!strcmp(suggestion.typed, verbs[i].name))
			return verbs[i].run(&call);
		suggestion_offer(&suggestion, verbs[i].name);
	}
	if (suggestion.best)
		usage_error("rules has no '%s'; did you mean '%s'?", suggestion.typed,
			    suggestion.best);
	usage_error("rules has check, apply, list and clear, but no '%s'", suggestion.typed);
}

COMMAND(.name = "rules", .summary = "check flow rules, and apply them to a job or a device",
	.usage = usage, .main = rules_main)
