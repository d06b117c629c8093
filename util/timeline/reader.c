/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This builds the babeltrace2 graph: a source for each trace, a muxer, and our sink. */

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "src/text/text.h"
#include "util/timeline/event.h"
#include "util/timeline/salvage.h"

/*
 * Each trace has its own estimate of its host's epoch, the wall time at which the monotonic clock
 * read 0. Estimates that differ by more than this mean that the wall clock was stepped.
 */
#define SAME_EPOCH_NS 10000000

struct pass {
	struct reader *reader;
	bool (*visit)(const struct event *event, void *arg);
	void *arg;
	struct map streams;
	/* The key is a bt_event_class, which is referenced so that its address is not reused. */
	struct map classes;
};

static int by_name(const FTSENT **left, const FTSENT **right)
{
	return strcmp((*left)->fts_name, (*right)->fts_name);
}

static void add_directory(struct reader *reader, const FTSENT *metadata)
{
	struct trace *trace = PUSH(reader->traces, reader->trace_count);

	*trace = (struct trace){ .path = must_format("%.*s",
						     metadata->fts_pathlen - metadata->fts_namelen,
						     metadata->fts_path) };
	trace->unreadable = trace_is_ctf2(trace->path);
	if (trace->unreadable)
		say("cannot read %s: it is in CTF 2; record with 'fiscope run --hooks trace', or "
		    "with 'lttng create --trace-format=ctf-1.8'",
		    trace->path);
	else
		trace->salvaged = salvage_trace(trace->path);
	reader->damaged |= trace->unreadable || trace->salvaged;
}

int reader_open(struct reader *reader, const char *dir)
{
	char *roots[] = { (char *)dir, NULL };
	FTS *tree = must_exist(fts_open(roots, FTS_LOGICAL, by_name));
	struct rlimit files;
	FTSENT *entry;
	int error = 0;

	*reader = (struct reader){ 0 };
	while (!error && (entry = fts_read(tree))) {
		if (entry->fts_info == FTS_DNR ||
		    (!entry->fts_level && entry->fts_info == FTS_NS)) {
			say("cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
			error = -1;
		} else if (entry->fts_level && entry->fts_info == FTS_F &&
			   !strcmp(entry->fts_name, "metadata")) {
			add_directory(reader, entry);
		}
	}
	fts_close(tree);
	/* A file stays open for each channel of each CPU of each host. */
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	return error;
}

void reader_free(struct reader *reader)
{
	for (size_t i = 0; i < reader->trace_count; i++) {
		free(reader->traces[i].path);
		salvage_remove(reader->traces[i].salvaged);
	}
	for (size_t i = 0; i < reader->host_count; i++)
		free(reader->hosts[i]);
	free(reader->traces);
	free(reader->hosts);
	map_free_values(&reader->coverages);
}

static const struct host *host_of(struct reader *reader, const bt_event *event, int64_t epoch)
{
	const bt_value *value = bt_trace_borrow_environment_entry_value_by_name_const(
		bt_stream_borrow_trace_const(bt_event_borrow_stream_const(event)), "hostname");
	const char *name = value && bt_value_is_string(value) ? bt_value_string_get(value) : "";
	struct host *host;

	for (size_t i = 0; i < reader->host_count; i++)
		if (!strcmp(reader->hosts[i]->name, name))
			return reader->hosts[i];
	host = must_calloc(1, sizeof(*host) + strlen(name) + 1);
	host->epoch = epoch;
	memcpy(host->name, name, strlen(name));
	return *PUSH(reader->hosts, reader->host_count) = host;
}

static struct coverage *coverage_of(struct reader *reader, const bt_stream *stream)
{
	return map_intern(&reader->coverages, (uintptr_t)bt_stream_borrow_trace_const(stream),
			  sizeof(struct coverage));
}

static void align_with_host(struct reader *reader, struct event_class *class,
			    const bt_message *message)
{
	const bt_clock_class *clock =
		bt_message_event_borrow_stream_class_default_clock_class_const(message);
	const struct host *host;
	int64_t epoch;

	if (!clock || bt_clock_class_cycles_to_ns_from_origin(clock, 0, &epoch) || epoch < 0) {
		class->name = NULL;
		return;
	}
	host = host_of(reader, bt_message_event_borrow_event_const(message), epoch);
	class->host = host->name;
	class->coverage = coverage_of(
		reader, bt_event_borrow_stream_const(bt_message_event_borrow_event_const(message)));
	if (llabs(host->epoch - epoch) < SAME_EPOCH_NS)
		class->correction = host->epoch - epoch;
}

static const struct event_class *class_of(struct pass *pass, const bt_message *message)
{
	const bt_event_class *source =
		bt_event_borrow_class_const(bt_message_event_borrow_event_const(message));
	struct event_class *class = map_intern(&pass->classes, (uintptr_t)source, sizeof(*class));

	if (class->source)
		return class;
	class->source = source;
	bt_event_class_get_ref(source);
	event_class_describe(class);
	if (class->name)
		align_with_host(pass->reader, class, message);
	return class;
}

static bool take_event(struct pass *pass, const bt_message *message)
{
	const struct event_class *class = class_of(pass, message);
	const bt_clock_snapshot *clock;
	int64_t time;

	if (!class->name)
		return true;
	clock = bt_message_event_borrow_default_clock_snapshot_const(message);
	if (bt_clock_snapshot_get_ns_from_origin(clock, &time))
		return true;
	pass->reader->events++;
	return pass->visit(&(struct event){ .kind = class->kind,
					    .name = class->name,
					    .host = class->host,
					    .time = (uint64_t)time + (uint64_t) class->correction,
					    .monotonic = bt_clock_snapshot_get_value(clock),
					    .coverage = class->coverage,
					    .class = class,
					    .payload = bt_event_borrow_payload_field_const(
						    bt_message_event_borrow_event_const(message)) },
			   pass->arg);
}

static void raise_to(uint64_t *time, const bt_clock_snapshot *clock)
{
	int64_t ns;

	if (!bt_clock_snapshot_get_ns_from_origin(clock, &ns) && ns > 0)
		*time = max_u64(*time, (uint64_t)ns);
}

static void take_packet(struct pass *pass, const bt_message *message)
{
	const bt_stream *stream = bt_packet_borrow_stream_const(
		bt_message_packet_beginning_borrow_packet_const(message));
	bool *has_begun = map_intern(&pass->streams, (uintptr_t)stream, sizeof(*has_begun));

	if (!*has_begun && bt_stream_class_packets_have_beginning_default_clock_snapshot(
				   bt_stream_borrow_class_const(stream)))
		raise_to(&coverage_of(pass->reader, stream)->began,
			 bt_message_packet_beginning_borrow_default_clock_snapshot_const(message));
	*has_begun = true;
}

static void take_lost_events(struct reader *reader, const bt_message *message)
{
	const bt_stream *stream = bt_message_discarded_events_borrow_stream_const(message);
	uint64_t count;

	reader->lost_events += bt_message_discarded_events_get_count(message, &count) ? count : 1;
	if (bt_stream_class_discarded_events_have_default_clock_snapshots(
		    bt_stream_borrow_class_const(stream)))
		raise_to(&coverage_of(reader, stream)->last_loss,
			 bt_message_discarded_events_borrow_end_default_clock_snapshot_const(
				 message));
}

static void take_lost_packets(struct reader *reader, const bt_message *message)
{
	const bt_stream *stream = bt_message_discarded_packets_borrow_stream_const(message);
	uint64_t count;

	reader->lost_packets += bt_message_discarded_packets_get_count(message, &count) ? count : 1;
	if (bt_stream_class_discarded_packets_have_default_clock_snapshots(
		    bt_stream_borrow_class_const(stream)))
		raise_to(&coverage_of(reader, stream)->last_loss,
			 bt_message_discarded_packets_borrow_end_default_clock_snapshot_const(
				 message));
}

static bool take_message(struct pass *pass, const bt_message *message)
{
	switch (bt_message_get_type(message)) {
	case BT_MESSAGE_TYPE_EVENT:
		return take_event(pass, message);
	case BT_MESSAGE_TYPE_PACKET_BEGINNING:
		take_packet(pass, message);
		return true;
	case BT_MESSAGE_TYPE_DISCARDED_EVENTS:
		take_lost_events(pass->reader, message);
		return true;
	case BT_MESSAGE_TYPE_DISCARDED_PACKETS:
		take_lost_packets(pass->reader, message);
		return true;
	default:
		return true;
	}
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator,
								  void *pass)
{
	bt_message_array_const messages;
	bool wants_more = true;
	uint64_t count;

	switch (bt_message_iterator_next(iterator, &messages, &count)) {
	case BT_MESSAGE_ITERATOR_NEXT_STATUS_OK:
		break;
	case BT_MESSAGE_ITERATOR_NEXT_STATUS_END:
		return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END;
	default:
		return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_ERROR;
	}
	for (uint64_t i = 0; i < count; i++) {
		wants_more = wants_more && take_message(pass, messages[i]);
		bt_message_put_ref(messages[i]);
	}
	return wants_more ? BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK :
			    BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END;
}

static int complain(const char *what)
{
	const bt_error *error = bt_current_thread_take_error();
	char cause[512] = "libbabeltrace2 does not say why";

	if (error && bt_error_get_cause_count(error))
		TEXT_COPY(cause,
			  bt_error_cause_get_message(bt_error_borrow_cause_by_index(error, 0)));
	if (error)
		bt_error_release(error);
	text_make_printable(cause);
	say("cannot read %s: %s", what, cause);
	return -1;
}

/* The muxer adds an input port whenever its last one is connected. */
static int add_trace(bt_graph *graph, const bt_plugin *ctf, const bt_component_filter *muxer,
		     struct trace *trace)
{
	const char *path = trace->salvaged ? trace->salvaged : trace->path;
	bt_value *parameters = must_exist(bt_value_map_create()), *inputs;
	const bt_component_source *source = NULL;
	bool failed =
		bt_value_map_insert_empty_array_entry(parameters, "inputs", &inputs) ||
		bt_value_array_append_string_element(inputs, path) ||
		bt_graph_add_source_component(
			graph, bt_plugin_borrow_source_component_class_by_name_const(ctf, "fs"),
			path, parameters, BT_LOGGING_LEVEL_NONE, &source);

	for (uint64_t i = 0; !failed && i < bt_component_source_get_output_port_count(source); i++)
		failed = bt_graph_connect_ports(
			graph, bt_component_source_borrow_output_port_by_index_const(source, i),
			bt_component_filter_borrow_input_port_by_index_const(
				muxer, bt_component_filter_get_input_port_count(muxer) - 1),
			NULL);
	trace->unreadable = failed;
	if (failed)
		complain(trace->path);
	bt_value_put_ref(parameters);
	return -failed;
}

/* An error ends the pass, but the events before it are kept. */
static int stop_at_damage(struct reader *reader)
{
	if (!reader->events || !reader->stopped_at_damage)
		complain(reader->events ? "the rest of the trace" : "the trace");
	bt_current_thread_clear_error();
	reader->damaged = reader->stopped_at_damage = true;
	return reader->events ? 0 : -1;
}

/* Returns -EAGAIN if a trace had to be left out, since the graph must then be rebuilt. */
static int run_graph(struct pass *pass, bt_graph *graph, const bt_plugin *ctf,
		     const bt_plugin *utils)
{
	const bt_component_filter *muxer;
	const bt_component_sink *sink;
	size_t readable = 0;

	if (bt_graph_add_filter_component(
		    graph, bt_plugin_borrow_filter_component_class_by_name_const(utils, "muxer"),
		    "muxer", NULL, BT_LOGGING_LEVEL_NONE, &muxer) ||
	    bt_graph_add_simple_sink_component(graph, "fiscope", NULL, consume, NULL, pass, &sink))
		return complain("the trace");
	for (size_t i = 0; i < pass->reader->trace_count; i++) {
		struct trace *trace = &pass->reader->traces[i];

		if (trace->unreadable)
			continue;
		if (add_trace(graph, ctf, muxer, trace))
			return -EAGAIN;
		readable++;
	}
	if (!readable)
		return -1;
	if (bt_graph_connect_ports(
		    graph, bt_component_filter_borrow_output_port_by_index_const(muxer, 0),
		    bt_component_sink_borrow_input_port_by_index_const(sink, 0), NULL))
		return complain("the trace");
	return bt_graph_run(graph) ? stop_at_damage(pass->reader) : 0;
}

static const bt_plugin *find_plugin(const char *name)
{
	const bt_plugin *plugin = NULL;

	if (!bt_plugin_find(name, BT_TRUE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, &plugin))
		return plugin;
	bt_current_thread_clear_error();
	say("libbabeltrace2 cannot find its %s plug-in; install babeltrace2", name);
	return NULL;
}

int reader_each(struct reader *reader, bool (*visit)(const struct event *event, void *arg),
		void *arg)
{
	const bt_plugin *ctf = find_plugin("ctf"), *utils = ctf ? find_plugin("utils") : NULL;
	struct pass pass = { .reader = reader, .visit = visit, .arg = arg };
	const struct event_class *class;
	size_t cursor = 0;
	int error = utils ? -EAGAIN : -1;

	reader->events = reader->lost_events = reader->lost_packets = 0;
	map_free_values(&reader->coverages);
	while (error == -EAGAIN) {
		bt_graph *graph = must_exist(bt_graph_create(0));

		error = run_graph(&pass, graph, ctf, utils);
		reader->damaged |= error == -EAGAIN;
		bt_graph_put_ref(graph);
		/* The library may have met damage beyond the point where the pass stopped. */
		bt_current_thread_clear_error();
	}
	while ((class = map_next(&pass.classes, &cursor)))
		bt_event_class_put_ref(class->source);
	map_free_values(&pass.classes);
	map_free_values(&pass.streams);
	bt_plugin_put_ref(utils);
	bt_plugin_put_ref(ctf);
	return error;
}
