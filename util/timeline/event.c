/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Fields are found by name, so that traces from other releases stay readable. */

#include "util/timeline/event.h"

#include <string.h>

#define PREFIX "fiscope:"
#define MAX_CALL_NS (3600 * NS_PER_S)
#define AS_NAME(name) #name,

static const char *const kind_names[] = { EVENT_KINDS(AS_NAME) };
static const char *const field_names[] = { EVENT_FIELDS(AS_NAME) };

static size_t place_of(const char *name, const char *const *names, size_t count)
{
	size_t place = 0;

	while (place < count && strcmp(name, names[place]) != 0)
		place++;
	return place;
}

static enum field_type type_of(const bt_field_class *class)
{
	bt_field_class_type type = bt_field_class_get_type(class);

	if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER))
		return TYPE_UNSIGNED;
	if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER))
		return TYPE_SIGNED;
	if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_ARRAY) &&
	    type_of(bt_field_class_array_borrow_element_field_class_const(class)) == TYPE_UNSIGNED)
		return TYPE_BYTES;
	return TYPE_ABSENT;
}

void event_class_describe(struct event_class *class)
{
	const char *name = bt_event_class_get_name(class->source);
	const bt_field_class *payload =
		bt_event_class_borrow_payload_field_class_const(class->source);

	if (!name || !payload || strncmp(name, PREFIX, strlen(PREFIX)) != 0)
		return;
	class->name = name + strlen(PREFIX);
	class->kind = place_of(class->name, kind_names, EVENT_OTHER);
	for (uint64_t i = 0; i < bt_field_class_structure_get_member_count(payload); i++) {
		const bt_field_class_structure_member *member =
			bt_field_class_structure_borrow_member_by_index_const(payload, i);
		size_t field = place_of(bt_field_class_structure_member_get_name(member),
					field_names, FIELD_COUNT);

		if (field == FIELD_COUNT)
			continue;
		class->fields[field].index = i;
		class->fields[field].type =
			type_of(bt_field_class_structure_member_borrow_field_class_const(member));
	}
}

static const bt_field *field_of(const struct event *event, enum field field)
{
	return bt_field_structure_borrow_member_field_by_index_const(
		event->payload, event->class->fields[field].index);
}

uint64_t event_number(const struct event *event, enum field field)
{
	switch (event->class->fields[field].type) {
	case TYPE_UNSIGNED:
		return bt_field_integer_unsigned_get_value(field_of(event, field));
	case TYPE_SIGNED:
		return (uint64_t)bt_field_integer_signed_get_value(field_of(event, field));
	default:
		return 0;
	}
}

/*
 * "entered" is on CLOCK_MONOTONIC, as LTTng's time stamps are unless it has a clock plug-in. So an
 * implausible duration is ignored.
 */
uint64_t event_call_start(const struct event *event)
{
	uint64_t entered = FIELD(event, entered), took = event->monotonic - entered;

	return entered && took < MAX_CALL_NS ? event->time - took : event->time;
}

size_t event_address(const struct event *event, uint8_t *bytes, size_t size)
{
	const bt_field *array;
	uint64_t len;

	if (event->class->fields[FIELD_address].type != TYPE_BYTES)
		return 0;
	array = field_of(event, FIELD_address);
	len = bt_field_array_get_length(array);
	if (len > size)
		return 0;
	for (uint64_t i = 0; i < len; i++)
		bytes[i] = (uint8_t)bt_field_integer_unsigned_get_value(
			bt_field_array_borrow_element_field_by_index_const(array, i));
	return len;
}

static const char *label_of(const bt_field *field)
{
	bt_field_class_enumeration_mapping_label_array labels;
	uint64_t count;

	if (bt_field_get_class_type(field) != BT_FIELD_CLASS_TYPE_UNSIGNED_ENUMERATION ||
	    bt_field_enumeration_unsigned_get_mapping_labels(field, &labels, &count) || !count)
		return NULL;
	return labels[0];
}

static void print_field(struct json *json, const char *name, const bt_field *field)
{
	const bt_field_class *class = bt_field_borrow_class_const(field);
	enum field_type type = type_of(class);

	if (bt_field_get_class_type(field) == BT_FIELD_CLASS_TYPE_STRING)
		json_string(json, name, bt_field_string_get_value(field));
	else if (label_of(field))
		json_string(json, name, label_of(field));
	else if (type == TYPE_SIGNED)
		json_int(json, name, bt_field_integer_signed_get_value(field));
	else if (type == TYPE_UNSIGNED &&
		 bt_field_class_integer_get_preferred_display_base(class) ==
			 BT_FIELD_CLASS_INTEGER_PREFERRED_DISPLAY_BASE_HEXADECIMAL)
		json_hex(json, name, bt_field_integer_unsigned_get_value(field));
	else if (type == TYPE_UNSIGNED)
		json_uint(json, name, bt_field_integer_unsigned_get_value(field));
}

void event_print(const struct event *event, struct json *json)
{
	const bt_field_class *payload = bt_field_borrow_class_const(event->payload);

	for (uint64_t i = 0; i < bt_field_class_structure_get_member_count(payload); i++)
		print_field(
			json,
			bt_field_class_structure_member_get_name(
				bt_field_class_structure_borrow_member_by_index_const(payload, i)),
			bt_field_structure_borrow_member_field_by_index_const(event->payload, i));
}
