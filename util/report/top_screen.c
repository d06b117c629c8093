/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file draws fiscope top on a terminal, with ncurses. */

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/system/system.h"
#include "src/text/text.h"
#include "util/report/top.h"
#include "util/table/formats.h"
#include "util/views/tables.h"

#if HAVE_NCURSES

#include <curses.h>
#include <limits.h>
#include <locale.h>

/* Text tables are indented by this much, which is cut off to save columns on the screen. */
#define MARGIN 2
#define MIN_LINES_FOR_SITES 20

struct view {
	int first_row;
	int page;
	size_t skipped_columns;
	size_t hidden_columns;
};

static int count_lines(const char *text)
{
	int count = 0;

	for (; *text; text++)
		count += *text == '\n';
	return count;
}

/* Pads or cuts the line to the width of the screen. */
static void draw_line(int y, const char *line)
{
	size_t end = 0;
	int width = 0;

	for (; line[end] && (width < COLS || (line[end] & 0xc0) == 0x80); end++)
		width += (line[end] & 0xc0) != 0x80;
	mvaddnstr(y, 0, line, (int)end);
	if (width < COLS)
		printw("%*s", COLS - width, "");
}

/* The summary may take a third of the screen. Returns the next line. */
static int draw_summary(const struct top *top)
{
	char *text = NULL, *rest, *line;
	size_t len;
	FILE *out = must_exist(open_memstream(&text, &len));
	int y = 0;

	top_print_summary(top, (size_t)COLS, out);
	fclose(out);
	for (rest = must_exist(text); y < LINES / 3 && (line = strsep(&rest, "\n")) && rest;)
		draw_line(y++, line);
	if (rest && *rest)
		draw_line(y++, "  ... 'fiscope report' has the rest.");
	free(text);
	return y;
}

/* The title and the headings stay in place while the rows scroll. Returns the next line. */
static int draw_table(const struct table *table, const void *source, int y, struct view *view)
{
	struct screen screen = { (size_t)COLS + MARGIN, view->skipped_columns };
	char *text = NULL, *rest, *line;
	size_t len;
	FILE *out = must_exist(open_memstream(&text, &len));
	int beyond;

	view->hidden_columns = table_print_screen(table, source, screen, out);
	fclose(out);
	rest = must_exist(text);
	if (*rest && table->title) {
		line = strsep(&rest, "\n");
		draw_line(y++, line);
	}
	view->page = LINES - 2 > y ? LINES - 2 - y : 1;
	beyond = count_lines(rest) - 1 - view->page;
	view->first_row = view->first_row < beyond ? view->first_row : beyond;
	view->first_row = view->first_row > 0 ? view->first_row : 0;
	for (int row = -1; y < LINES - 1 && (line = strsep(&rest, "\n")) && rest; row++) {
		attrset(row < 0 ? A_REVERSE : A_NORMAL);
		line += *line ? MARGIN : 0;
		if (row < 0 || row >= view->first_row)
			draw_line(y++, line);
	}
	attrset(A_NORMAL);
	free(text);
	return y;
}

static void draw(const struct top *top, struct view *view)
{
	erase();
	if (top->report.job.process_count) {
		int y = draw_summary(top);

		if (LINES >= MIN_LINES_FOR_SITES)
			y = draw_table(&top_sites_table, &top->report, y, &(struct view){ 0 });
		draw_table(&top->rates.snapshot->table, top->rates.snapshot, y, view);
	} else {
		mvaddstr(0, 0, "Waiting for records.");
	}
	mvprintw(LINES - 1, 0, "q quit   t table   ");
	if (!top->table)
		printw("s sort (by %s)   ", top_order_names[top->order]);
	printw("arrows scroll");
	if (view->hidden_columns)
		printw("   %s >", phrase_count(view->hidden_columns, "more column").text);
	refresh();
}

static void handle_key(int key, struct top *top, struct view *view)
{
	if (key == 's' && !top->table) {
		top->order = (top->order + 1) % TOP_ORDER_COUNT;
		top_sort(top);
	} else if (key == 't') {
		top_next_table(top);
		*view = (struct view){ 0 };
	} else if (key == KEY_DOWN || key == KEY_UP) {
		view->first_row += key == KEY_DOWN ? 1 : -1;
	} else if (key == KEY_NPAGE || key == KEY_PPAGE) {
		view->first_row += key == KEY_NPAGE ? view->page : -view->page;
	} else if (key == KEY_HOME || key == KEY_END) {
		view->first_row = key == KEY_END ? INT_MAX / 2 : 0;
	} else if (key == KEY_RIGHT && view->hidden_columns) {
		view->skipped_columns++;
	} else if (key == KEY_LEFT && view->skipped_columns) {
		view->skipped_columns--;
	}
}

/* Returns false once the user has quit, or the terminal has gone. */
static bool handle_keys(struct top *top, struct view *view)
{
	uint64_t due = clock_ns(CLOCK_MONOTONIC) + top->interval, left;

	while ((left = elapsed(clock_ns(CLOCK_MONOTONIC), due))) {
		int key;

		timeout((int)(left / NS_PER_MS) + 1);
		key = getch();
		if (key == 'q' || !isatty(STDIN_FILENO))
			return false;
		handle_key(key, top, view);
		draw(top, view);
	}
	return true;
}

/* This is a handler for quick_exit(), by which the command ends if a record vanishes in a reading. */
static void restore_terminal(void)
{
	endwin();
}

bool top_show_on_screen(struct top *top)
{
	struct view view = { 0 };
	SCREEN *screen;

	setlocale(LC_CTYPE, "");
	screen = newterm(NULL, stdout, stdin);
	if (!screen)
		return false;
	at_quick_exit(restore_terminal);
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	curs_set(0);
	do {
		top_refresh(top);
		draw(top, &view);
	} while (handle_keys(top, &view) && --top->frames_left);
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
