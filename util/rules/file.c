/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads a rule file for a subcommand, and prints its errors as a compiler does. */

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/rules/rules.h"

static void print_errors(const struct rule_errors *errors, const char *path)
{
	char text[RULE_ERROR_TEXT_SIZE];

	for (size_t i = 0; i < errors->count; i++)
		fprintf(stderr, "%s\n",
			rule_error_format(&errors->list[i], path, text, sizeof(text)));
	if (errors->count == RULE_ERRORS_MAX)
		fprintf(stderr, "Stopped after %d errors.\n", RULE_ERRORS_MAX);
}

bool rule_file_open(struct rule_file *file, const char *path, bool is_part)
{
	struct rule_errors errors = { 0 };
	bool is_stdin = !strcmp(path, "-");
	struct rule_list list;
	struct stat status;

	*file = (struct rule_file){ .path = is_stdin ? "stdin" : path };
	file->is_stream = is_stdin || stat(path, &status) || !S_ISREG(status.st_mode);
	file->bytes = is_stdin ? rule_fd_read(STDIN_FILENO, &file->len, &errors) :
				 rule_file_read(path, &file->len, &errors);
	if (file->bytes && !is_part)
		file->set = rule_set_parse(file->bytes, file->len, &errors);
	else if (file->bytes && rule_list_parse(&list, file->bytes, file->len, &errors))
		rule_list_free(&list);
	if (!errors.count)
		return true;
	print_errors(&errors, file->path);
	rule_file_close(file);
	return false;
}

void rule_file_close(struct rule_file *file)
{
	rule_set_free(file->set);
	free(file->bytes);
	*file = (struct rule_file){ 0 };
}
