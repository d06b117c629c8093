/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The command's top_show_on_screen() leaves ncurses to a helper program. */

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
