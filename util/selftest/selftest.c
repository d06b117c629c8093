/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * 'fiscope doctor --selftest' tries a counting rule and a capture on one port, with its own frames.
 */

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "src/packet/packet.h"
#include "src/rules/parse.h"
#include "src/system/system.h"
#include "src/text/text.h"
#include "util/capture/capture.h"
#include "util/nics/choice.h"
#include "util/selftest/traffic.h"
#include "util/system/install.h"

#define RULE_PREFIX "selftest-"
#define CAPTURE_BUFFER (4 << 20)

struct selftest {
	struct request request; /* This describes the capture, and holds the port. */
	bool is_software;
	struct loopback loopback;
	struct packet_owner owner;
	struct rule_set *set;
	struct packet_rules *rules; /* This is NULL unless the rules are installed. */
	struct source *sources[MAX_SOURCES];
	size_t source_count;
	unsigned int captured;
};

static unsigned int failures;

PRINTF(3, 4)
static bool print_check(bool passed, const char *topic, const char *format, ...)
{
	char text[RULE_ERROR_TEXT_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	text_make_printable(text);
	printf("%-6s%-15s%s\n", passed ? "ok" : "FAIL", topic, text);
	fflush(stdout);
	failures += !passed;
	return passed;
}

/* Reports the result of a function of traffic.h. */
static bool succeeded(const char *topic, const char *failed)
{
	return !failed || print_check(false, topic, "cannot %s: %s", failed, strerror(errno));
}

static void print_warning(const char *name UNUSED, const char *text)
{
	print_check(false, "rule", "%s", text);
}

static void print_device_file(const struct fiscope_nic *nic, const char *topic, const char *file)
{
	char text[128];

	if (read_small_file(text, sizeof(text), NIC_SYSFS NIC_DEVICES "/%s/%s", nic->name, file) >
	    0)
		print_check(true, topic, "%s", text);
}

static bool check_port(const struct fiscope_nic *nic)
{
	bool is_roce = !strcmp(nic->link, "eth");
	struct utsname system;

	uname(&system);
	print_check(true, "fiscope", PACKAGE_VERSION " on %s %s %s", system.sysname, system.release,
		    system.machine);
	print_device_file(nic, "adapter", "hca_type");
	print_device_file(nic, "board", "board_id");
	print_device_file(nic, "firmware", "fw_ver");
	return print_check(is_roce && nic_is_active(nic), "port", "%s/%u: %s, %s, %s%s", nic->name,
			   nic->port, nic->link, nic->state,
			   *nic->netdev ? nic->netdev : "no netdev",
			   is_roce ? "" : "; rules and capture need RoCE");
}

static bool check_loopback(struct selftest *test, const char *topic, const char *when)
{
	unsigned int arrived;

	return succeeded(topic, loopback_send(&test->loopback, &arrived)) &&
	       print_check(arrived == TEST_FRAMES, topic, "%u of %d datagrams to itself arrived %s",
			   arrived, TEST_FRAMES, when);
}

static char *rule_text(const struct selftest *test, const char *direction)
{
	const struct in6_addr *gid = &test->loopback.gid;
	const struct fiscope_nic *nic = &test->request.nic;
	char address[INET6_ADDRSTRLEN] = INJECTED_ADDRESS;
	int version = test->is_software || IN6_IS_ADDR_V4MAPPED(gid) ? 4 : 6;

	if (!test->is_software)
		inet_ntop(version == 4 ? AF_INET : AF_INET6, gid->s6_addr + (version == 4 ? 12 : 0),
			  address, sizeof(address));
	return must_format("rule " RULE_PREFIX "%s on %s %s port %u "
			   "match roce ipv%d.src=%s ipv%d.dst=%s then count\n",
			   direction, nic->name, direction, nic->port, version, address, version,
			   address);
}

static void install_rules(struct selftest *test)
{
	char *out = rule_text(test, "egress"), *in = rule_text(test, "ingress");
	/*
	 * Frames that are injected on a netdev do not come back, so Soft-RoCE gets no ingress rule.
	 */
	char *text = must_format("%s%s", out, test->is_software ? "" : in);
	struct rule_errors errors = { 0 };
	const struct packet_status *status;

	test->set = rule_set_parse(text, strlen(text), &errors);
	test->rules = test->set ? packet_plan(test->set, &test->owner, &errors) : NULL;
	if (test->rules && !packet_install(test->rules, &errors)) {
		packet_free(test->rules);
		test->rules = NULL;
	}
	for (size_t i = 0; i < errors.count; i++)
		print_check(false, "install", "%s", errors.list[i].cause);
	for (size_t i = 0; test->rules && (status = packet_status(test->rules, i)); i++)
		print_check(true, "install", "through %s: %s", rule_backend_names[status->backend],
			    status->rule->text);
	free(text);
	free(in);
	free(out);
}

/* The port's other traffic may never pause, so this stops at the deadline. */
static void read_capture(struct selftest *test, struct source *source, uint64_t deadline)
{
	struct wire_packet packet;
	struct wire_frame frame;

	while (test->captured < TEST_FRAMES && clock_ns(CLOCK_MONOTONIC) < deadline &&
	       source->read(source, &frame) > 0)
		test->captured += wire_parse(&packet, frame.bytes, frame.block.captured) &&
				  packet.to_qp == test->loopback.qp_number &&
				  !memcmp(&packet.from, &packet.to, sizeof(packet.to));
}

static bool has_seen_all(struct selftest *test, uint64_t deadline)
{
	const struct packet_status *status;
	bool all = true;

	for (size_t i = 0; i < test->source_count; i++)
		read_capture(test, test->sources[i], deadline);
	if (test->rules)
		packet_refresh(test->rules);
	for (size_t i = 0; test->rules && (status = packet_status(test->rules, i)); i++)
		all &= status->count.hits >= TEST_FRAMES;
	return all && (!test->source_count || test->captured == TEST_FRAMES);
}

static void check_counts(struct selftest *test)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + TIMEOUT_NS;
	const struct packet_status *status;

	while (!has_seen_all(test, deadline) && clock_ns(CLOCK_MONOTONIC) < deadline)
		sleep_ns(10 * NS_PER_MS);
	for (size_t i = 0; test->rules && (status = packet_status(test->rules, i)); i++)
		print_check(status->count.hits == TEST_FRAMES, "count", "%llu of %d frames on %s%s",
			    (unsigned long long)status->count.hits, TEST_FRAMES,
			    status->rule->name + strlen(RULE_PREFIX),
			    status->count.hits > TEST_FRAMES ?
				    "; does a job on this host talk to itself through the port?" :
				    "");
	if (test->source_count)
		print_check(test->captured, "capture", "%u of %d frames through %s", test->captured,
			    TEST_FRAMES, test->request.backend->name);
}

static void note_leftover(const struct packet_found *found, void *arg)
{
	const struct fiscope_nic *nic = arg;

	if (!strncmp(found->rule, RULE_PREFIX, strlen(RULE_PREFIX)) &&
	    !strcmp(found->device, nic->netdev))
		print_check(false, "remove", "%s is still there; run 'fiscope rules clear'",
			    found->rule);
}

static void remove_rules(struct selftest *test)
{
	struct rule_errors errors = { 0 };
	unsigned int before = failures;

	packet_remove(test->rules);
	if (packet_outlives_us(test->rules) &&
	    packet_list(&test->owner, note_leftover, &test->request.nic, &errors) < 0)
		print_check(false, "remove", "%s", errors.list->cause);
	if (failures == before)
		print_check(true, "remove", "no rule is left");
	packet_free(test->rules);
}

static void check_rules_and_capture(struct selftest *test)
{
	install_rules(test);
	test->source_count = test->request.backend->open(&test->request, test->sources);
	if (!test->source_count)
		print_check(false, "capture", "it did not start; the cause is on stderr");
	if (test->is_software)
		succeeded("send", inject_frames(&test->request.nic, test->loopback.qp_number));
	else
		check_loopback(test, "pass on", "meanwhile");
	check_counts(test);
	for (size_t i = 0; i < test->source_count; i++)
		test->sources[i]->close(test->sources[i]);
	if (test->rules)
		remove_rules(test);
	rule_set_free(test->set);
}

static int selftest_main(int argc, char **argv)
{
	struct selftest test = { .request = { .wants = { [PCAPNG_IN] = true, [PCAPNG_OUT] = true },
					      .snap_len = LONGEST_RDMA_FRAME,
					      .buffer_size = CAPTURE_BUFFER } };
	char modules[PATH_MAX], job[32];

	if (argc != 2)
		usage_error("run it as 'fiscope doctor --selftest DEVICE'");
	if (!nics_find_port(&test.request.nic, argv[1], 0))
		return EXIT_FAILURE;
	test.is_software = nic_is_software(test.request.nic.name);
	test.request.backend = test.is_software ? &netdev_backend : &sniffer_backend;
	/*
	 * The rules get a job as their owner, so that they are removed even if this process is
	 * killed.
	 */
	snprintf(job, sizeof(job), RULE_PREFIX "%d", getpid());
	snprintf(modules, sizeof(modules), "%s/../fiscope", install_hook_dir());
	test.owner =
		(struct packet_owner){ .module_dir = modules, .job = job, .warn = print_warning };
	if (check_port(&test.request.nic)) {
		if (succeeded("loopback", loopback_open(&test.loopback, &test.request.nic)) &&
		    check_loopback(&test, "loopback", "with no rule"))
			check_rules_and_capture(&test);
		loopback_close(&test.loopback);
	}
	puts(failures ? "The self-test failed. For a bug report, give all of these lines." :
			"The self-test passed.");
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

COMMAND(.name = "selftest", .usage = "Usage: fiscope doctor --selftest DEVICE\n",
	.main = selftest_main)
