/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "src/text/text.h"
#include "util/command/command.h"
#include "util/nics/choice.h"
#include "util/system/probe.h"
#include "util/table/formats.h"

static const char usage[] =
	"Usage: fiscope nics [--json] [--sysfs DIR] [FILTER]\n\n"
	"Lists the RDMA ports that match FILTER, and the libfabric domains on each.\n\n"
	"  --json         print an array of ports\n"
	"  --sysfs DIR    read a saved copy of another machine's /sys\n\n"
	"FILTER is a comma list; a port must match one term of each kind given:\n"
	"  name=REGEX  netdev=REGEX  port=N  state=active|down|...  link=ib|eth|cxi\n"
	"  speed=GBPS  speed>=GBPS  numa=N|local  nth=N (port)  nth_device=N\n"
	"For example: fiscope nics 'name=mlx5_.*,speed>=100,numa=1,nth=0'\n";

static bool is_on(const struct probed_domain *domain, const struct fiscope_nic *nic)
{
	if (*domain->device)
		return !strcmp(domain->device, nic->name);
	return nic_has_domain(nic->name, domain->name) ||
	       (*nic->netdev && !strcmp(domain->name, nic->netdev));
}

struct listing {
	const struct fiscope_nics *nics;
	const struct fabric_probe *fabric;
	/* If this is set, the listing is the table's row for this port. */
	const struct fiscope_nic *nic;
};

#define DOMAIN_COLUMNS(COLUMN)                           \
	COLUMN(provider, NULL, UNIT_TEXT, row->provider) \
	COLUMN(domain, NULL, UNIT_TEXT, row->name)
DEFINE_COLUMNS(domain_columns, struct probed_domain, DOMAIN_COLUMNS);

static void add_domains(struct rows *rows, const void *source)
{
	const struct listing *listing = source;

	for (size_t i = 0; i < listing->fabric->domain_count; i++) {
		const struct probed_domain *domain = &listing->fabric->domains[i];

		if (is_on(domain, listing->nic))
			rows_add(rows, domain);
	}
}

static const struct table domains_table = { .columns = &domain_columns, .rows = add_domains };

/* Lists each domain once, with its core provider. */
static char *domains_text(const struct fiscope_nic *nic, const struct fabric_probe *fabric)
{
	char *list = must_format("%s", "");

	for (size_t i = 0; i < fabric->domain_count; i++) {
		const struct probed_domain *domain = &fabric->domains[i];
		char *word = must_format("%.*s:%s", (int)strcspn(domain->provider, ";"),
					 domain->provider, domain->name);
		char *before = list;

		if (is_on(domain, nic) && text_list_find(list, ' ', word) < 0) {
			list = must_format("%s%s%s", before, *before ? " " : "", word);
			free(before);
		}
		free(word);
	}
	return list;
}

static struct value as_name(const char *text)
{
	return KNOWN_IF(*text, text);
}

static struct value as_domains(const struct listing *row)
{
	char *domains = domains_text(row->nic, row->fabric);
	struct value value = as_text(*domains ? domains : "none");

	free(domains);
	return value;
}

#define PORT_COLUMNS(COLUMN)                                                                   \
	COLUMN(name, "device", UNIT_TEXT, row->nic->name)                                      \
	COLUMN(port, "port", UNIT_PLAIN, row->nic->port)                                       \
	COLUMN(state, "state", UNIT_TEXT, as_name(row->nic->state))                            \
	COLUMN(gbps, "speed", UNIT_PLAIN,                                                      \
	       KNOWN_IF(row->nic->mbps,                                                        \
			SHOWN_AS(format_speed(row->nic->mbps).text, row->nic->mbps / 1000.0))) \
	COLUMN(link, "link", UNIT_TEXT, as_name(row->nic->link))                               \
	COLUMN(netdev, "netdev", UNIT_TEXT, as_name(row->nic->netdev))                         \
	COLUMN(numa, "numa", UNIT_PLAIN, KNOWN_IF(row->nic->numa >= 0, row->nic->numa))        \
	COLUMN(domain_list, "libfabric domains", UNIT_TEXT | EXTRA,                            \
	       KNOWN_IF(row->fabric->path, as_domains(row)))                                   \
	COLUMN(domains, NULL, UNIT_TABLE, KNOWN_IF(row->fabric->path, as_table(row)),          \
	       .nested = &domains_table)
DEFINE_COLUMNS(port_columns, struct listing, PORT_COLUMNS);

static void add_ports(struct rows *rows, const void *source)
{
	struct listing row = *(const struct listing *)source;

	for (size_t i = 0; (row.nic = fiscope_nics_get(row.nics, i)); i++)
		rows_add(rows, &row);
}

static void print_ports(struct listing listing, bool as_json)
{
	static const struct table table = { .columns = &port_columns, .rows = add_ports };

	if (as_json)
		table_print_json(&table, &listing, &(struct json){ .out = stdout });
	else
		table_print_text(&table, &listing, NULL, stdout);
}

static int nics_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "sysfs", required_argument, NULL, 's' },
		{ 0 },
	};
	struct fabric_probe fabric = { 0 };
	const char *sysfs = NULL;
	struct fiscope_nics *nics;
	bool json = false, found;
	int option;

	while ((option = next_option(argc, argv, "", options)) != -1) {
		if (option == 'j')
			json = true;
		else
			sysfs = optarg;
	}
	if (argc - optind > 1)
		usage_error("nics takes one filter; join its terms with commas");
	nics = nics_choose(sysfs, argv[optind]);
	if (!nics)
		return EXIT_FAILURE;
	found = fiscope_nics_get(nics, 0);
	if (!found && sysfs && !fiscope_nics_removed(nics, 0))
		say("no RDMA port was found in %s" NIC_DEVICES, sysfs);
	else if (!found)
		nics_explain_no_match(nics);
	else if (!sysfs)
		probe_domains(&fabric);
	if (fabric.problem)
		say("libfabric's domains are not shown: %s", fabric.problem);
	print_ports((struct listing){ nics, &fabric, NULL }, json);
	probe_free(&fabric);
	fiscope_nics_close(nics);
	return found ? EXIT_SUCCESS : EXIT_FAILURE;
}

COMMAND(.name = "nics", .summary = "list and filter RDMA ports", .usage = usage, .main = nics_main)
