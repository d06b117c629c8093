/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Runs lttng-tools' programs, which unlike liblttng-ctl always match the installed daemon. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"
#include "util/command/memory.h"
#include "util/run/trace.h"
#include "util/system/subprocess.h"

/* This allows full buffers to drain to a slow disk, but a hung daemon cannot hang the job. */
#define TIMEOUT_S 120

bool lttng_tool(const char *home, struct outcome *outcome, const char *const *argv)
{
	char *variable = must_format("LTTNG_HOME=%s", home);
	struct subprocess_result result = subprocess_run(
		&(struct subprocess){ .argv = argv, .variable = variable, .timeout_s = TIMEOUT_S });

	*outcome = (struct outcome){ .succeeded = !result.status };
	snprintf(outcome->text, sizeof(outcome->text), "%s%s%s", result.errors, result.output,
		 result.status == SUBPROCESS_NOT_FOUND ? "; install lttng-tools" : "");
	subprocess_result_free(&result);
	free(variable);
	return outcome->succeeded;
}

void lttng_report_error(const char *what, struct outcome *outcome)
{
	char *cause = strstr(outcome->text, "Error: ");

	cause = cause ? cause + strlen("Error: ") : outcome->text;
	cause[strcspn(cause, "\n")] = '\0';
	text_make_printable(cause);
	say("cannot %s: %s", what, cause);
}
