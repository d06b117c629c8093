/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

#include "src/rules/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "src/system/descriptor.h"
#include "src/system/system.h"

static char *refuse_file(int error, struct rule_errors *errors)
{
	if (error == EFBIG)
		rule_errors_add(errors, NULL, "the file is over the limit of %u MiB",
				RULE_FILE_MAX >> 20);
	else
		rule_errors_add(errors, NULL, "cannot read the file: %s", strerror(error));
	return NULL;
}

char *rule_fd_read(int fd, size_t *len, struct rule_errors *errors)
{
	char *bytes;
	int error = read_all(fd, RULE_FILE_MAX, &bytes, len);

	return error ? refuse_file(-error, errors) : bytes;
}

char *rule_file_read(const char *path, size_t *len, struct rule_errors *errors)
{
	int fd = fd_open(path, O_RDONLY);
	char *bytes;

	if (fd < 0)
		return refuse_file(errno, errors);
	bytes = rule_fd_read(fd, len, errors);
	close(fd);
	return bytes;
}
