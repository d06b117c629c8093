/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/heap.h"
#include "src/text/text.h"
#include "util/command/command.h"

static struct command *commands;
static const struct command *current;

void command_register(struct command *command)
{
	struct command **link = &commands;

	while (*link && strcmp((*link)->name, command->name) < 0)
		link = &(*link)->next;
	command->next = *link;
	*link = command;
}

void usage_error(const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	say("%s", text);
	fprintf(stderr, "Try 'fiscope %s%s--help'.\n", current ? current->name : "",
		current ? " " : "");
	exit(EXIT_USAGE);
}

static bool asks_for_help(const char *word)
{
	return !strcmp(word, "--help") || !strcmp(word, "-h");
}

int next_option(int argc, char **argv, const char *letters, const struct option *options)
{
	struct suggestion suggestion = { 0 };
	bool in_order = *letters == '+';
	char spec[64];
	const char *typed;
	int option;

	snprintf(spec, sizeof(spec), "%s:%s", in_order ? "+" : "", letters + in_order);
	option = getopt_long(argc, argv, spec, options, NULL);
	if (option != '?' && option != ':')
		return option;
	typed = argv[optind - 1];
	if (option == ':')
		usage_error("%s needs a value", typed);
	if (asks_for_help(typed)) {
		fputs(current->usage, stdout);
		exit(EXIT_SUCCESS);
	}
	if (strncmp(typed, "--", 2) != 0)
		usage_error("unknown option -%c", optopt);
	suggestion.typed = typed + 2;
	for (; options->name; options++)
		suggestion_offer(&suggestion, options->name);
	if (suggestion.best)
		usage_error("unknown option %s; did you mean --%s?", typed, suggestion.best);
	usage_error("unknown option %s", typed);
}

static void print_help(FILE *out)
{
	fputs("Usage: fiscope COMMAND [OPTION...]\n\n"
	      "Profiles an MPI or libfabric job, and explains its hangs.\n"
	      "Start with: fiscope run -- mpirun ...\n\n",
	      out);
	for (const struct command *command = commands; command; command = command->next)
		fprintf(out, "  %-10s%s\n", command->name,
			command->summary ? command->summary : "");
	fputs("\n'fiscope COMMAND --help' gives its options. See also fiscope(1) and fiscope(7).\n",
	      out);
}

static const struct command *find_command(const char *name)
{
	struct suggestion suggestion = { .typed = name };

	for (const struct command *command = commands; command; command = command->next) {
		if (!strcmp(command->name, name))
			return command;
		suggestion_offer(&suggestion, command->name);
	}
	if (suggestion.best)
		usage_error("unknown command '%s'; did you mean '%s'?", name, suggestion.best);
	usage_error("unknown command '%s'", name);
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (asks_for_help(argv[1]) || !strcmp(argv[1], "help")) {
		print_help(stdout);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[1], "--version")) {
		puts("fiscope " PACKAGE_VERSION);
		return EXIT_SUCCESS;
	}
	current = find_command(argv[1]);
	if (current->main)
		return current->main(argc - 1, argv + 1);
	say("this build has no '%s': install %s and build fiscope again", current->name,
	    current->missing_package);
	return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	int status;

	heap_use_malloc();
	status = dispatch(argc, argv);
	if (!fflush(stdout) && !ferror(stdout))
		return status;
	say("cannot write the output: %s", strerror(errno));
	return EXIT_FAILURE;
}
