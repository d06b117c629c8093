/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fiscope top on a terminal. */

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/system/system.h"
#include "src/text/text.h"
#include "util/report/top.h"

#if HAVE_NCURSES

#include <curses.h>
#include <locale.h>

#define SIDE_STEP 8
#define MARGIN 2

struct view {
	int first_row;
	int first_column;
	int page;
};

/* Leaves out the first skip characters, and those that do not fit. */
static void draw_clipped(int y, const char *line, int skip)
{
	const char *end;
	int width = 0;

	for (; *line && (skip > 0 || (*line & 0xc0) == 0x80); line++)
		skip -= (*line & 0xc0) != 0x80;
	for (end = line; *end && (width < COLS || (*end & 0xc0) == 0x80); end++)
		width += (*end & 0xc0) != 0x80;
	mvaddnstr(y, 0, line, (int)(end - line));
	if (width < COLS)
		printw("%*s", COLS - width, "");
}

static int count_lines(const char *text)
{
	int count = 0;

	for (; *text; text++)
		count += *text == '\n';
	return count;
}

/* The prose above the table wraps, and may take a third of the screen. The headings stay put. */
static void draw_frame(char *text, struct view *view)
{
	char *line;
	int y = 0, hidden;

	while (*(line = strsep(&text, "\n"))) {
		int room = (LINES / 3 + 1 - y) * COLS - 1;

		if (room > 0) {
			mvaddnstr(y, 0, line, room);
			y = getcury(stdscr) + 1;
		}
	}
	attron(A_REVERSE);
	draw_clipped(y++, strsep(&text, "\n"), MARGIN + view->first_column);
	attroff(A_REVERSE);
	view->page = LINES - 1 > y ? LINES - 1 - y : 1;
	hidden = count_lines(text) - view->page;
	view->first_row = view->first_row < hidden ? view->first_row : hidden;
	view->first_row = view->first_row > 0 ? view->first_row : 0;
	for (int row = 0; y < LINES - 1 && (line = strsep(&text, "\n")); row++)
		if (row >= view->first_row)
			draw_clipped(y++, line, MARGIN + view->first_column);
}

static void draw(const struct top *top, struct view *view)
{
	char *text = NULL;
	size_t len;

	erase();
	if (top->report.job.process_count) {
		FILE *out = must_exist(open_memstream(&text, &len));

		top_print(top, out);
		fclose(out);
		draw_frame(must_exist(text), view);
	} else {
		mvaddstr(0, 0, "Waiting for records.");
	}
	free(text);
	mvprintw(LINES - 1, 0, "q quit   s sort (by %s)   arrows scroll",
		 top_order_names[top->order]);
	refresh();
}

static void obey(int key, struct top *top, struct view *view)
{
	if (key == 's')
		top->order = (top->order + 1) % TOP_ORDER_COUNT;
	else if (key == KEY_DOWN || key == KEY_UP)
		view->first_row += key == KEY_DOWN ? 1 : -1;
	else if (key == KEY_NPAGE || key == KEY_PPAGE)
		view->first_row += key == KEY_NPAGE ? view->page : -view->page;
	else if (key == KEY_HOME || key == KEY_END)
		view->first_row = key == KEY_END ? (int)top->report.job.process_count : 0;
	else if (key == KEY_RIGHT)
		view->first_column += SIDE_STEP;
	else if (key == KEY_LEFT && view->first_column)
		view->first_column -= SIDE_STEP;
}

/* Returns false once the user has quit, or the terminal has gone. */
static bool converse(struct top *top, struct view *view)
{
	uint64_t due = clock_ns(CLOCK_MONOTONIC) + top->interval, left;

	while ((left = elapsed(clock_ns(CLOCK_MONOTONIC), due))) {
		int key;

		timeout((int)(left / NS_PER_MS) + 1);
		key = getch();
		if (key == 'q' || !isatty(STDIN_FILENO))
			return false;
		obey(key, top, view);
		draw(top, view);
	}
	return true;
}

bool top_show_on_screen(struct top *top)
{
	struct view view = { 0 };
	SCREEN *screen;

	setlocale(LC_CTYPE, "");
	screen = newterm(NULL, stdout, stdin);
	if (!screen)
		return false;
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	curs_set(0);
	do {
		top_refresh(top);
		draw(top, &view);
	} while (converse(top, &view) && --top->frames_left);
	endwin();
	delscreen(screen);
	return true;
}

#else

bool top_show_on_screen(struct top *top UNUSED)
{
	say("this build prints plain lines: for a full screen, install libncurses-dev and "
	    "build fiscope again");
	return false;
}

#endif
