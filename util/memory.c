/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/text.h"
#include "util/command.h"

void *must_exist(void *pointer)
{
	if (pointer)
		return pointer;
	say("out of memory");
	exit(EXIT_FAILURE);
}

void *must_calloc(size_t count, size_t size)
{
	return must_exist(calloc(count ? count : 1, size));
}

char *must_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return must_exist(text);
}

/* The capacity is the next power of two, so it need not be kept. */
void *array_push(void *array_pointer, size_t *count, size_t size)
{
	char **array = array_pointer;

	if (!(*count & (*count - 1)))
		*array = must_exist(reallocarray(*array, *count ? 2 * *count : 1, size));
	return memset(*array + (*count)++ * size, 0, size);
}
