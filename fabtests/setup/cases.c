/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Programs that are set up badly, or whose provider complains. Usage: cases NAME PROVIDER ARG... */

#include <string.h>
#include <unistd.h>

#include <rdma/fi_ext.h>

#include "fabtests/common/rig.h"
#include "fabtests/mock/mock.h"
#include "src/base/base.h"

#define PATIENCE_S 30

static const char *provider;
static char **arguments;
static struct rig rig;
static struct node a, b;
static char buffer[1024];
static struct fi_context2 contexts[1 << 14];

static long number(size_t index)
{
	return strtol(arguments[index], NULL, 10);
}

static void open_nodes(void)
{
	rig_open(&rig, rig_hints(provider, FI_TAGGED));
	node_open(&a, &rig, FI_CQ_FORMAT_TAGGED, 0);
	node_open(&b, &rig, FI_CQ_FORMAT_TAGGED, 0);
}

static void close_nodes(void)
{
	node_close(&a);
	node_close(&b);
	rig_close(&rig);
}

static void send_to_b(size_t sent, size_t room)
{
	size_t refusals = 0;

	MUST(fi_trecv(b.ep, buffer, room, NULL, FI_ADDR_UNSPEC, 1, 0, &contexts[0]));
	POST(fi_tsend(a.ep, buffer, sent, NULL, b.addr, 1, &contexts[1]), &a, &b, refusals);
}

static void exchange(void)
{
	size_t total = a.completions + b.completions + 2;

	send_to_b(8, 8);
	nodes_await(&a, &b, total);
}

static void healthy(void)
{
	open_nodes();
	exchange();
	close_nodes();
}

/* Until its standard input ends. */
static void lingers(void)
{
	open_nodes();
	puts("open");
	fflush(stdout);
	EXPECT(getchar() == EOF);
	close_nodes();
}

/* SECONDS */
static void starts_late(void)
{
	sleep((unsigned int)number(0));
	healthy();
}

static void truncate_a_message(void)
{
	struct fi_cq_err_entry entry = { 0 };

	send_to_b(sizeof(buffer), 8);
	while (fi_cq_read(b.cq, &entry, 1) != -FI_EAVAIL)
		node_poll(&a);
	EXPECT(fi_cq_readerr(b.cq, &entry, 0) == 1);
}

static void truncates(void)
{
	open_nodes();
	truncate_a_message();
	close_nodes();
}

static void truncates_and_aborts(void)
{
	open_nodes();
	truncate_a_message();
	abort();
}

static int importer_wants(const struct fi_provider *from UNUSED, enum fi_log_level level,
			  enum fi_log_subsys subsystem UNUSED, uint64_t flags UNUSED)
{
	return level == FI_LOG_WARN && number(1);
}

static void importer_logs(const struct fi_provider *from, enum fi_log_level level UNUSED,
			  enum fi_log_subsys subsystem UNUSED, const char *function, int line,
			  const char *message)
{
	printf("%s %s:%d %s", from->name, function, line, message);
}

/* before|after WANTS_WARNINGS. Mercury imports the log in a constructor, whenever it is loaded. */
static void imports_log(void)
{
	static struct fi_ops_log ops = { .enabled = importer_wants, .log = importer_logs };
	static struct fid_logging log = { .ops = &ops };
	bool is_late = !strcmp(arguments[0], "after");

	if (is_late)
		open_nodes();
	MUST(fi_import_log(RIG_API, 0, &log));
	if (!is_late)
		open_nodes();
	truncate_a_message();
	MUST(fi_close(&log.fid));
	/* tcp may have closed the connection. */
	close_nodes();
	open_nodes();
	truncate_a_message();
	close_nodes();
}

static void warn_as_told(struct mock_script *script, char **words)
{
	static const char *const manners[] = { "usual", "sparse", "always" };

	for (int line = 1; words[0] && words[1]; words += 2)
		for (size_t manner = 0; manner < ARRAY_SIZE(manners); manner++)
			if (!strcmp(words[0], manners[manner]))
				script->warn((enum mock_warning)manner, line++, words[1]);
}

/* ROUNDS exit|abort, and then pairs of usual|sparse|always and a text. */
static void warns(void)
{
	open_nodes();
	exchange();
	for (long round = 0; round < number(0); round++)
		warn_as_told(mock_script_of(&rig.domain->fid), arguments + 2);
	if (!strcmp(arguments[1], "abort"))
		abort();
	close_nodes();
}

/* COUNT, on one endpoint. Another line then posts one more. */
static void posts_receives(void)
{
	rig_open(&rig, rig_hints(provider, FI_TAGGED));
	node_open(&a, &rig, FI_CQ_FORMAT_TAGGED, 0);
	for (long i = 1; i <= number(0); i++) {
		ssize_t ret = fi_trecv(a.ep, buffer, 8, NULL, FI_ADDR_UNSPEC, 2, 0, &contexts[i]);

		if (ret == -FI_EAGAIN)
			break;
		MUST(ret);
	}
	fi_trecv(a.ep, buffer, 8, NULL, FI_ADDR_UNSPEC, 3, 0, &contexts[0]);
	usleep(300000);
	node_close(&a);
	rig_close(&rig);
}

/* FINISHES. Nothing completes, as if the provider held the batch back. */
static void posts_a_batch(void)
{
	struct fi_msg_tagged message = { .msg_iov = &(struct iovec){ buffer, 8 }, .iov_count = 1 };

	open_nodes();
	mock_script_of(&rig.domain->fid)->holds = true;
	message.addr = b.addr;
	for (int i = 0; i < 3; i++) {
		message.context = &contexts[i];
		MUST(fi_tsendmsg(a.ep, &message, i == 2 && number(0) ? 0 : FI_MORE));
	}
	/* Another endpoint's transmit does not end it. */
	MUST(fi_tsend(b.ep, buffer, 8, NULL, a.addr, 0, &contexts[3]));
	for (;; usleep(1000))
		node_poll(&a);
}

static void registers_often(void)
{
	open_nodes();
	for (int i = 0; i < 200; i++)
		MUST(fi_close(&rig_register(&rig, buffer, sizeof(buffer))->fid));
	close_nodes();
}

static void hangs_registering(void)
{
	open_nodes();
	exchange();
	mock_script_of(&rig.domain->fid)->registration_hangs = true;
	rig_register(&rig, buffer, sizeof(buffer));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
#define CASE(name) { #name, name }
		CASE(healthy),		 CASE(lingers),
		CASE(posts_a_batch),	 CASE(starts_late),
		CASE(truncates),	 CASE(truncates_and_aborts),
		CASE(imports_log),	 CASE(warns),
		CASE(posts_receives),	 CASE(registers_often),
		CASE(hangs_registering),
	};

	for (size_t i = 0; argc > 2 && i < ARRAY_SIZE(cases); i++) {
		if (strcmp(argv[1], cases[i].name) != 0)
			continue;
		provider = argv[2];
		alarm(PATIENCE_S);
		arguments = argv + 3;
		cases[i].run();
		return 0;
	}
	return 2;
}
