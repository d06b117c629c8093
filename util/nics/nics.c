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
	const struct fiscope_nic *nic; /* The nested table lists this port's domains. */
};

static const struct column domain_columns[] = {
	COLUMN("provider", NULL, UNIT_TEXT),
	COLUMN("domain", NULL, UNIT_TEXT),
};

static void add_domains(struct rows *rows, const void *source)
{
	const struct listing *listing = source;

	for (size_t i = 0; i < listing->fabric->domain_count; i++) {
		const struct probed_domain *domain = &listing->fabric->domains[i];

		if (is_on(domain, listing->nic))
			ROW(rows, as_text(domain->provider), as_text(domain->name));
	}
}

static const struct table domains_table = { COLUMNS(domain_columns), .rows = add_domains };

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

static const struct column port_columns[] = {
	COLUMN("name", "device", UNIT_TEXT),
	COLUMN("port", "port", UNIT_PLAIN),
	COLUMN("state", "state", UNIT_TEXT),
	COLUMN("gbps", "speed", UNIT_PLAIN),
	COLUMN("link", "link", UNIT_TEXT),
	COLUMN("netdev", "netdev", UNIT_TEXT),
	COLUMN("numa", "numa", UNIT_PLAIN),
	COLUMN(NULL, "libfabric domains", UNIT_TEXT),
	COLUMN("domains", NULL, UNIT_TABLE, .nested = &domains_table),
};

static struct value as_name(const char *text)
{
	return known_if(*text, as_text(text));
}

static void add_ports(struct rows *rows, const void *source)
{
	struct listing listing = *(const struct listing *)source;
	bool probed = listing.fabric->path;
	const struct fiscope_nic *nic;

	for (size_t i = 0; (nic = listing.nic = fiscope_nics_get(listing.nics, i)); i++) {
		char *domains = domains_text(nic, listing.fabric);

		ROW(rows, as_text(nic->name), as_uint(nic->port), as_name(nic->state),
		    known_if(nic->mbps,
			     shown_as(words_of_speed(nic->mbps).text, as_real(nic->mbps / 1000.0))),
		    as_name(nic->link), as_name(nic->netdev),
		    known_if(nic->numa >= 0, as_int(nic->numa)),
		    known_if(probed, as_text(*domains ? domains : "none")),
		    known_if(probed, as_table(&listing)));
		free(domains);
	}
}

static void print_ports(struct listing listing, bool as_json)
{
	static const struct table table = { COLUMNS(port_columns), .rows = add_ports };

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
