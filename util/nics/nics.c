/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "src/text.h"
#include "util/command.h"
#include "util/doctor/probe.h"
#include "util/json.h"
#include "util/nics/choice.h"
#include "util/table.h"

static const char usage[] =
	"Usage: fiscope nics [--json] [--sysfs DIR] [FILTER]\n\n"
	"Lists the RDMA ports that match FILTER, and the libfabric domains on each.\n\n"
	"  --json         print an array of ports\n"
	"  --sysfs DIR    read a saved copy of another machine's /sys\n\n"
	"FILTER is a comma list; a port must match one term of each kind given:\n"
	"  name=REGEX  netdev=REGEX  port=N  state=active|down|...  link=ib|eth\n"
	"  speed=GBPS  speed>=GBPS  numa=N|local  nth=N (port)  nth_device=N\n"
	"For example: fiscope nics 'name=mlx5_.*,speed>=100,numa=1,nth=0'\n";

static bool is_on(const struct probed_domain *domain, const struct fiscope_nic *nic)
{
	if (*domain->device)
		return !strcmp(domain->device, nic->name);
	return nic_has_domain(nic->name, domain->name) ||
	       (*nic->netdev && !strcmp(domain->name, nic->netdev));
}

static const char *or_else(const char *text, const char *unknown)
{
	return *text ? text : unknown;
}

static void print_domains(struct json *json, const struct fiscope_nic *nic,
			  const struct fabric_probe *fabric)
{
	if (!fabric->path) {
		json_null(json, "domains");
		return;
	}
	json_open_array(json, "domains");
	for (size_t i = 0; i < fabric->domain_count; i++) {
		if (!is_on(&fabric->domains[i], nic))
			continue;
		json_open_object(json, NULL);
		json_string(json, "provider", fabric->domains[i].provider);
		json_string(json, "domain", fabric->domains[i].name);
		json_close_object(json);
	}
	json_close_array(json);
}

static void print_json(const struct fiscope_nics *nics, const struct fabric_probe *fabric)
{
	struct json json = { .out = stdout };
	const struct fiscope_nic *nic;

	json_open_array(&json, NULL);
	for (size_t i = 0; (nic = fiscope_nics_get(nics, i)); i++) {
		json_open_object(&json, NULL);
		json_string(&json, "name", nic->name);
		json_uint(&json, "port", nic->port);
		json_string(&json, "state", or_else(nic->state, NULL));
		if (nic->mbps)
			json_double(&json, "gbps", nic->mbps / 1000.0);
		else
			json_null(&json, "gbps");
		json_string(&json, "link", or_else(nic->link, NULL));
		if (nic->numa >= 0)
			json_int(&json, "numa", nic->numa);
		else
			json_null(&json, "numa");
		json_string(&json, "netdev", or_else(nic->netdev, NULL));
		print_domains(&json, nic, fabric);
		json_close_object(&json);
	}
	json_close_array(&json);
}

/* Each domain once, with the core provider that it belongs to. */
static void add_domains_cell(struct table *table, const struct fiscope_nic *nic,
			     const struct fabric_probe *fabric)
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
	table_text(table, or_else(list, fabric->path ? "none" : "-"));
	free(list);
}

static void print_text(const struct fiscope_nics *nics, const struct fabric_probe *fabric)
{
	struct table table = TABLE("<device", "port", "<state", "speed", "<link", "<netdev", "numa",
				   "<libfabric domains");
	const struct fiscope_nic *nic;

	for (size_t i = 0; (nic = fiscope_nics_get(nics, i)); i++) {
		table_text(&table, nic->name);
		table_cell(&table, "%u", nic->port);
		table_text(&table, or_else(nic->state, "-"));
		table_text(&table, nic->mbps ? words_of_speed(nic->mbps).text : "-");
		table_text(&table, or_else(nic->link, "-"));
		table_text(&table, or_else(nic->netdev, "-"));
		if (nic->numa >= 0)
			table_cell(&table, "%d", nic->numa);
		else
			table_text(&table, "-");
		add_domains_cell(&table, nic, fabric);
	}
	table_print(&table, NULL, stdout);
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
	(json ? print_json : print_text)(nics, &fabric);
	probe_free(&fabric);
	fiscope_nics_close(nics);
	return found ? EXIT_SUCCESS : EXIT_FAILURE;
}

COMMAND(.name = "nics", .summary = "list and filter RDMA ports", .usage = usage, .main = nics_main)
