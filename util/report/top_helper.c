/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fiscope itself does not link to ncurses, so here it executes a helper program that does. */

#include <stdlib.h>

#include "src/text/text.h"
#include "util/report/top.h"
#include "util/system/helper.h"

bool top_show_on_screen(struct top *top)
{
	char *problem = helper_exec(top->argv);

	say("printing plain lines, because %s", problem);
	free(problem);
	return false;
}
