/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * scenarios PROVIDER NAME...: runs each scenario in a child, whose job directory is NAME under
 * FI_SCOPE_DIR. A line "== NAME" opens its part of both outputs.
 */

#include "fabtests/functional/scenario.h"

#include <limits.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_QUEUES 8
#define MAX_LINES 64
#define FIRST_POLL_CREDIT 4500
#define LATER_POLL_CREDIT 300

const char *provider;
struct rig rig;
struct node a, b;
struct mock_script *mock;
struct fi_context2 contexts[16];
char outgoing[LEN] = "the quick brown fox jumps over", incoming[4][LEN];

static struct scenario *scenarios;
static struct {
	struct fid_cq *cq;
	enum fi_cq_format format;
} watched[MAX_QUEUES];
static char lines[MAX_LINES][160];
static size_t line_count;

void scenario_add(struct scenario *scenario)
{
	scenario->next = scenarios;
	scenarios = scenario;
}

long show(const char *what, long value)
{
	printf("%s = %ld\n", what, value);
	return value;
}

struct fi_info *hints_for(uint64_t caps)
{
	struct fi_info *hints = rig_hints(provider, caps);

	hints->mode = 0;
	hints->domain_attr->mr_mode &= ~FI_MR_LOCAL;
	hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
	return hints;
}

void start(struct fi_info *hints)
{
	rig_open(&rig, hints);
	if (!strcmp(rig.info->fabric_attr->name, "mock fabric")) {
		mock = mock_script_of(&rig.fabric->fid);
		mock->log = stdout;
	}
}

void watch(struct fid_cq *cq, enum fi_cq_format format)
{
	size_t i = 0;

	while (watched[i].cq)
		EXPECT(++i < MAX_QUEUES);
	watched[i].cq = cq;
	watched[i].format = format;
}

struct fid_cq *open_queue(struct fi_cq_attr *attr)
{
	struct fid_cq *cq;

	MUST(fi_cq_open(rig.domain, attr, &cq, &contexts[ARRAY_SIZE(contexts) - 1]));
	printf("queue of format %d, size %zu, wait object %d\n", attr->format, attr->size,
	       attr->wait_obj);
	watch(cq, attr->format);
	return cq;
}

void close_queue(struct fid_cq *cq)
{
	for (size_t i = 0; i < MAX_QUEUES; i++)
		if (watched[i].cq == cq)
			watched[i].cq = NULL;
	SHOW(fi_close(&cq->fid));
}

struct fid_cntr *open_counter(void)
{
	struct fi_cntr_attr attr = { .events = FI_CNTR_EVENTS_COMP, .wait_obj = FI_WAIT_NONE };
	struct fid_cntr *counter;

	MUST(fi_cntr_open(rig.domain, &attr, &counter, NULL));
	return counter;
}

void open_endpoint(struct node *node, uint64_t bind_flags)
{
	if (!node->cq)
		node->cq = open_queue(&(struct fi_cq_attr){ .format = FI_CQ_FORMAT_TAGGED });
	MUST(fi_endpoint(rig.domain, rig.info, &node->ep, NULL));
	MUST(fi_ep_bind(node->ep, &node->cq->fid, FI_TRANSMIT | FI_RECV | bind_flags));
}

void open_pair(enum fi_cq_format format, uint64_t bind_flags)
{
	for (struct node *node = &a; node; node = after(node)) {
		node->cq = open_queue(&(struct fi_cq_attr){ .format = format });
		open_endpoint(node, bind_flags);
		node_enable(node, &rig);
	}
}

void finish(void)
{
	show_entries(0);
	for (struct node *node = &a; node; node = after(node)) {
		if (node->ep)
			SHOW(fi_close(&node->ep->fid));
		if (node->cq)
			close_queue(node->cq);
		*node = (struct node){ 0 };
	}
	rig_close(&rig);
}

static long context_number(const void *context)
{
	const struct fi_context2 *known = context;

	if (known >= contexts && known < contexts + ARRAY_SIZE(contexts))
		return known - contexts;
	return context ? -2 : -1;
}

/* Providers leave undefined the fields that an entry's flags do not call for. */
static void note_entry(size_t queue, const struct fi_cq_err_entry *entry)
{
	bool received =
		entry->flags & FI_RECV && entry->err != FI_ECANCELED && entry->err != FI_ENOMSG;

	EXPECT(line_count < MAX_LINES);
	snprintf(lines[line_count++], sizeof(*lines),
		 "queue %zu context %ld error %d flags %#" PRIx64 " len %zu tag %" PRIu64
		 " data %" PRIu64,
		 queue, context_number(entry->op_context), entry->err, entry->flags,
		 received ? entry->len : 0, received && entry->flags & FI_TAGGED ? entry->tag : 0,
		 entry->flags & FI_REMOTE_CQ_DATA ? entry->data : 0);
}

static void read_queue(size_t queue)
{
	static const size_t sizes[] = { sizeof(struct fi_cq_entry), sizeof(struct fi_cq_entry),
					sizeof(struct fi_cq_msg_entry),
					sizeof(struct fi_cq_data_entry),
					sizeof(struct fi_cq_tagged_entry) };
	size_t size = sizes[watched[queue].format];
	struct fi_cq_tagged_entry batch[4];
	struct fi_cq_err_entry entry = { 0 };
	ssize_t ret = fi_cq_read(watched[queue].cq, batch, ARRAY_SIZE(batch));

	if (ret == -FI_EAVAIL) {
		EXPECT(fi_cq_readerr(watched[queue].cq, &entry, 0) == 1);
		note_entry(queue, &entry);
		return;
	}
	for (ssize_t i = 0; ret != -FI_EAGAIN && i < MUST(ret); i++) {
		memcpy(&entry, (char *)batch + (size_t)i * size, size);
		note_entry(queue, &entry);
	}
}

/* Providers with threads of their own need the processor too. */
void progress(void)
{
	size_t before = line_count;

	for (size_t queue = 0; queue < MAX_QUEUES; queue++)
		if (watched[queue].cq)
			read_queue(queue);
	if (line_count == before)
		usleep(50);
}

static int alphabetically(const void *left, const void *right)
{
	return strcmp(left, right);
}

/* A thread's polls are timed, on the full path, until it has spent its credit for that. */
static void hurry_polls(void)
{
	static int polls = FIRST_POLL_CREDIT;
	FILE *log = mock ? mock->log : NULL;

	if (mock)
		mock->log = NULL;
	while (polls-- && watched->cq)
		fi_cq_read(watched->cq, NULL, 0);
	if (mock)
		mock->log = log;
	polls = LATER_POLL_CREDIT;
}

void show_entries(size_t count)
{
	if (count && getenv("SCENARIO_FAST"))
		hurry_polls();
	do
		progress();
	while (line_count < count);
	qsort(lines, line_count, sizeof(*lines), alphabetically);
	for (size_t i = 0; i < line_count; i++)
		puts(lines[i]);
	EXPECT(line_count == count);
	line_count = 0;
}

void show_incoming(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(incoming); i++)
		if (*incoming[i])
			printf("buffer %zu: %.*s\n", i, LEN, incoming[i]);
	memset(incoming, 0, sizeof(incoming));
}

/* The vector lasts until several more have been made. */
static const struct iovec *vector(void *buffer, size_t len)
{
	static struct iovec vectors[8];
	static size_t made;
	struct iovec *iov = &vectors[made++ % ARRAY_SIZE(vectors)];

	*iov = (struct iovec){ buffer, len };
	return iov;
}

struct fi_msg message(void *buffer, size_t len, fi_addr_t addr, void *context)
{
	return (struct fi_msg){
		.msg_iov = vector(buffer, len), .iov_count = 1, .addr = addr, .context = context
	};
}

struct fi_msg_tagged tagged_message(void *buffer, fi_addr_t addr, uint64_t tag, void *context)
{
	return (struct fi_msg_tagged){ .msg_iov = vector(buffer, LEN),
				       .iov_count = 1,
				       .addr = addr,
				       .tag = tag,
				       .context = context };
}

void exchange(void)
{
	SHOW_POST(fi_recv(b.ep, incoming[0], LEN, NULL, FI_ADDR_UNSPEC, &contexts[0]));
	SHOW_POST(fi_send(a.ep, outgoing, LEN, NULL, b.addr, &contexts[1]));
	show_entries(2);
	show_incoming();
}

void exchange_tagged(void)
{
	SHOW_POST(fi_trecv(b.ep, incoming[0], LEN, NULL, FI_ADDR_UNSPEC, 7, 0, &contexts[0]));
	SHOW_POST(fi_tsend(a.ep, outgoing, LEN, NULL, b.addr, 7, &contexts[1]));
	show_entries(2);
	show_incoming();
}

static _Noreturn void run_in_child(const struct scenario *scenario)
{
	const char *parent = getenv("FI_SCOPE_DIR");
	char path[PATH_MAX];

	if (parent) {
		mkdir(parent, S_IRWXU);
		snprintf(path, sizeof(path), "%s/%s", parent, scenario->name);
		setenv("FI_SCOPE_DIR", path, true);
	}
	alarm(WAIT_TIMEOUT_MS / 1000);
	scenario->run();
	exit(EXIT_SUCCESS);
}

static void run(const char *name)
{
	const struct scenario *scenario = scenarios;
	pid_t child;
	int status;

	while (strcmp(scenario->name, name) != 0)
		EXPECT((scenario = scenario->next));
	printf("== %s\n", name);
	fprintf(stderr, "== %s\n", name);
	child = fork();
	if (!child)
		run_in_child(scenario);
	EXPECT(child > 0 && waitpid(child, &status, 0) == child);
	printf("status %d\n", status);
}

int main(int argc, char **argv)
{
	struct fi_param *settings;
	int count;

	EXPECT(argc > 2);
	provider = argv[1];
	setvbuf(stdout, NULL, _IOLBF, 0);
	/* Loading the providers can take longer than any scenario, so it is done once. */
	MUST(fi_getparams(&settings, &count));
	fi_freeparams(settings);
	for (int i = 2; i < argc; i++)
		run(argv[i]);
	return 0;
}
