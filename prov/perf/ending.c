/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Records how the process ends itself: by exit(), _exit() or exec, with which status, and whether
 * from a signal handler. _exit() and exec run no exit handlers, so they are wrapped.
 */

#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "prov/perf/parts.h"
#include "src/system/interpose.h"

static sigset_t blocked_at_start;

static bool has_handler(int number)
{
	struct sigaction action;

	return !sigaction(number, NULL, &action) && action.sa_handler != SIG_DFL &&
	       action.sa_handler != SIG_IGN;
}

/*
 * Libraries under libfabric turn SIGTERM, and even SIGSEGV, into exit(). A signal is blocked while
 * its handler runs, which identifies it. Returns 0 unless exactly one signal fits.
 */
static int signal_being_handled(void)
{
	static const int endings[] = {
		SIGHUP,	 SIGINT,  SIGQUIT, SIGILL,  SIGABRT, SIGBUS,  SIGFPE,
		SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU
	};
	sigset_t blocked;
	int found = 0;

	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		if (!sigismember(&blocked, endings[i]) ||
		    sigismember(&blocked_at_start, endings[i]))
			continue;
		if (found)
			return 0;
		found = endings[i];
	}
	return found && has_handler(found) ? found : 0;
}

/* Returns NULL in a child of clone() or vfork(), which shares its parent's record. */
static struct record_header *own_header(void)
{
	struct record_header *header = LOAD_ACQUIRE(writer.header);

	return header && header->pid == getpid() ? header : NULL;
}

static void note_exit(int status, void *unused UNUSED)
{
	struct record_header *header = own_header();
	const struct record_layer *layer = header ? &header->layers[0] : NULL;

	if (!header)
		return;
	STORE(header->exit_status, RECORD_STATUS_KNOWN | (uint8_t)status);
	/* A process that has closed every fabric has finished, whatever made it exit. */
	if (LOAD(layer->opened[FISCOPE_CLASS_FABRIC]) > LOAD(layer->closed[FISCOPE_CLASS_FABRIC]))
		STORE(header->end_signal, (uint32_t)signal_being_handled());
}

static struct {
	void (*exit)(int status);
	__typeof__(execv) *execv, *execvp;
	__typeof__(execve) *execve, *execvpe;
	__typeof__(fexecve) *fexecve;
} libc;

static void wrap_exit(int status)
{
	if (own_header())
		writer_heartbeat(fiscope_now());
	note_exit(status, NULL);
	libc.exit(status);
}

static void exec_begins(void)
{
	if (!own_header())
		return;
	writer_heartbeat(fiscope_now());
	__atomic_fetch_or(&writer.header->flags, RECORD_EXECS, __ATOMIC_RELEASE);
}

static int exec_failed(int result)
{
	if (own_header())
		__atomic_fetch_and(&writer.header->flags, ~(uint64_t)RECORD_EXECS,
				   __ATOMIC_RELEASE);
	return result;
}

#define NOTED(exec) (exec_begins(), exec_failed(exec))

static int wrap_execv(const char *path, char *const *argv)
{
	return NOTED(libc.execv(path, argv));
}

static int wrap_execvp(const char *file, char *const *argv)
{
	return NOTED(libc.execvp(file, argv));
}

static int wrap_execve(const char *path, char *const *argv, char *const *envp)
{
	return NOTED(libc.execve(path, argv, envp));
}

static int wrap_execvpe(const char *file, char *const *argv, char *const *envp)
{
	return NOTED(libc.execvpe(file, argv, envp));
}

static int wrap_fexecve(int fd, char *const *argv, char *const *envp)
{
	return NOTED(libc.fexecve(fd, argv, envp));
}

/* Implements the execl() family. It uses alloca(), since malloc() is unsafe after a fork. */
static int exec_list(__typeof__(execve) *exec, const char *path, char *first, va_list *rest,
		     bool has_environment)
{
	size_t count = 2;
	va_list counting;
	char **argv;

	va_copy(counting, *rest);
	while (va_arg(counting, char *))
		count++;
	va_end(counting);
	argv = __builtin_alloca(count * sizeof(*argv));
	for (size_t i = 0; i < count; i++)
		argv[i] = i ? va_arg(*rest, char *) : first;
	return exec(path, argv, has_environment ? va_arg(*rest, char **) : environ);
}

#define LIST_WRAPPER(name, exec, has_environment)                              \
	static int name(const char *path, char *first, ...)                    \
	{                                                                      \
		va_list rest;                                                  \
		int result;                                                    \
                                                                               \
		va_start(rest, first);                                         \
		result = exec_list(exec, path, first, &rest, has_environment); \
		va_end(rest);                                                  \
		return result;                                                 \
	}

LIST_WRAPPER(wrap_execl, wrap_execve, false)
LIST_WRAPPER(wrap_execle, wrap_execve, true)
LIST_WRAPPER(wrap_execlp, wrap_execvpe, false)

static void wrap_libc(void)
{
	static const struct {
		const char *name;
		void *wrapper;
		/* The real function's address is stored here, unless this is NULL. */
		void *original;
	} wrappers[] = {
		{ "_exit", wrap_exit, &libc.exit },
		{ "_Exit", wrap_exit, NULL },
		{ "execv", wrap_execv, &libc.execv },
		{ "execvp", wrap_execvp, &libc.execvp },
		{ "execve", wrap_execve, &libc.execve },
		{ "execvpe", wrap_execvpe, &libc.execvpe },
		{ "fexecve", wrap_fexecve, &libc.fexecve },
		{ "execl", wrap_execl, NULL },
		{ "execle", wrap_execle, NULL },
		{ "execlp", wrap_execlp, NULL },
	};
	struct interposition list[ARRAY_SIZE(wrappers)];
	struct dl_phdr_info library;

	if (!module_find_definer(&library, "gnu_get_libc_version"))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++) {
		list[i] =
			(struct interposition){ .symbol = module_symbol(&library, wrappers[i].name),
						.wrapper = wrappers[i].wrapper };
		if (!list[i].symbol)
			return;
		if (wrappers[i].original)
			*(void **)wrappers[i].original =
				module_address_of(&library, wrappers[i].name);
	}
	interpose(&library, list, ARRAY_SIZE(list));
}

void ending_start(void)
{
	pthread_sigmask(SIG_BLOCK, NULL, &blocked_at_start);
	on_exit(note_exit, NULL);
	wrap_libc();
}
