/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This prints the report as one page, with no script and nothing to fetch. */

#include <stdlib.h>

#include "util/analysis/shares.h"
#include "util/table/formats.h"
#include "util/views/charts.h"
#include "util/views/prose.h"
#include "util/views/tables.h"
#include "util/views/verdict.h"

static const char head[] =
	"<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\n"
	"<meta name=viewport content='width=device-width,initial-scale=1'>\n"
	"<meta http-equiv=Content-Security-Policy "
	"content=\"default-src 'none';style-src 'unsafe-inline'\">\n"
	"<style>\n"
	":root{color-scheme:light dark;--page:#f4f5f7;--card:#fff;--ink:#1b2330;--soft:#556070;"
	"--rule:#dfe3e8;--heat:#0a5ba8;--alarm:#c2410c}\n"
	"@media(prefers-color-scheme:dark){:root{--page:#14171c;--card:#1d222a;--ink:#e6e9ee;"
	"--soft:#a3adba;--rule:#343c48;--heat:#6cb6ff;--alarm:#fb923c}}\n"
	"body{margin:0 auto;max-width:1400px;padding:16px 20px;background:var(--page);"
	"color:var(--ink);font:15px/1.45 system-ui,sans-serif}\n"
	"h1{margin:0;font-size:22px}h1,li,header p{overflow-wrap:anywhere}\n"
	"h2{margin:0 0 6px;font-size:15px}header p{margin:2px 0 14px;color:var(--soft)}\n"
	"section,figure{margin:0 0 12px;padding:12px 14px;background:var(--card);"
	"border:1px solid var(--rule);border-radius:6px}\n"
	"section p,ul{margin:0}ul{padding:0;list-style:none}\n"
	"li,.warning{margin:6px 0;padding-left:10px;border-left:3px solid var(--alarm)}\n"
	"li b{margin-right:6px;color:var(--alarm)}\n"
	"li li{border-color:var(--rule);color:var(--soft)}li li b{color:inherit}\n"
	"#verdict{font-size:17px;white-space:pre-line}#verdict+h2{margin-top:12px}\n"
	".charts{display:grid;column-gap:12px;"
	"grid-template-columns:repeat(auto-fit,minmax(min(380px,100%),1fr))}"
	".charts svg{max-width:560px}\n"
	".wide{overflow-x:auto}.note{font-size:13px;white-space:pre-wrap;overflow-wrap:anywhere}\n"
	"table{border-collapse:collapse;font-size:13px;font-variant-numeric:tabular-nums}\n"
	"td,th{padding:2px 10px;text-align:right;white-space:pre}.text{text-align:left}\n"
	"th{color:var(--soft);font-weight:500}td{border-top:1px solid var(--rule)}\n"
	"figcaption{font-size:12.5px;color:var(--soft)}figcaption p{margin:0}\n"
	"figcaption span{display:inline-block;margin-right:8px;overflow-wrap:anywhere}\n"
	"i{display:inline-block;width:10px;height:10px;margin-right:4px;background:currentColor}\n"
	"i.scale{width:110px;background:linear-gradient(90deg,"
	"color-mix(in srgb,var(--heat) 3%,transparent),var(--heat))}\n"
	"svg{display:block;width:100%}text{font-size:11.5px;fill:var(--soft)}\n"
	".mid{text-anchor:middle}.end{text-anchor:end}\n"
	".grid{stroke:var(--rule)}.frame{stroke:var(--soft);fill:none}\n"
	".line{fill:none;stroke:currentColor;stroke-width:1.7;stroke-linejoin:round}\n"
	".dashed{stroke-dasharray:4 3;stroke-width:1.1}.area{fill:currentColor;opacity:.14}\n"
	".range{stroke:currentColor;stroke-width:6;stroke-linecap:round}.dense{stroke-width:2.4}\n"
	".tile{fill:var(--heat);shape-rendering:crispEdges}\n"
	".box{fill:currentColor}\n"
	".bar{font-size:12.5px;overflow-wrap:anywhere}.bar p{display:flex;margin:1px 0 6px}"
	".bar i,.share i{margin:0}\n"
	".part{margin:20px 0 8px;font-size:19px}\n"
	".full{overflow-x:auto}.full svg,.row{min-width:760px}\n"
	".row{display:flex;font-size:13px;border-top:1px solid var(--rule)}"
	".heading{border:0;color:var(--soft)}\n"
	".share{display:flex;flex:none;align-items:center;width:170px;margin-right:14px}"
	".share b{width:48px;margin-right:6px;font-weight:400;text-align:right}"
	".share span{display:flex;flex:1}\n"
	".name{overflow-wrap:anywhere}.name:before{content:'';display:inline-block;width:1em}\n"
	"summary{cursor:pointer}summary .name:before{content:'+'}"
	"[open]>summary .name:before{content:'-'}\n"
	".c0{color:#1f7fcb}.c1{color:#e0701a}.c2{color:#12a07a}.c3{color:#c05fa8}"
	".c4{color:#b39a00}.c5{color:#7c8694}.c6{color:var(--soft)}\n"
	".c7{color:#b9a7e6}.c8{color:#9fd6c4}.c9{color:#e3dc9a}.box.c5,i.c5{opacity:.3}\n"
	"</style>\n";

static void print_header(const struct job *job, FILE *out)
{
	const char *command = job->processes[0].command;
	char *warning = rules_warning(job), *summary = job_summary(job);

	fputs("<title>fiscope: ", out);
	html_text(command, out);
	fputs("</title>\n", out);
	if (warning) {
		fputs("<p class=warning>", out);
		html_text(warning, out);
		fputs("</p>\n", out);
	}
	fputs("<header><h1>", out);
	html_text(command, out);
	fputs("</h1><p>", out);
	html_text(summary, out);
	fputs(filter_is_set(&job->options.filter) ? "; filtered</p></header>\n" : "</p></header>\n",
	      out);
	free(warning);
	free(summary);
}

static void open_item(const char *lead, const char *id, const char *text, FILE *out)
{
	fprintf(out, "<li>%s<b>", lead);
	html_text(id, out);
	fputs("</b> ", out);
	html_text(text, out);
}

static void print_finding(const struct finding *finding, FILE *out)
{
	open_item("", finding->id, finding->text, out);
	for (const struct finding *symptom = finding->symptoms; symptom;
	     symptom = symptom->next_symptom) {
		fputs("<ul>", out);
		open_item("Explains ", symptom->id, symptom->evidence, out);
		fputs("</li></ul>", out);
	}
	fputs("</li>\n", out);
}

static void print_findings(const struct report *report, FILE *out)
{
	const struct findings *findings = &report->findings;
	char *verdict = report_verdict(report);

	fputs("<section id=findings><p id=verdict>", out);
	html_text(verdict, out);
	fputs(findings->count ? "</p><h2>Findings</h2>\n<ul>\n" : "</p>", out);
	for (size_t i = 0; i < findings->count; i++)
		if (!findings->list[i]->cause)
			print_finding(findings->list[i], out);
	fputs(findings->count ? "</ul></section>\n" : "</section>\n", out);
	free(verdict);
}

static void chart_time(const struct report *report, FILE *out)
{
	const struct job *job = &report->job;
	bool has_profile = shares_are_telling(job->shares);

	fputs("<div class=charts>\n", out);
	if (has_profile) {
		chart_causes(job, out);
		chart_sites(job, out);
		chart_time_by_rank(job, out);
	}
	fputs("</div>\n", out);
	if (has_profile) {
		chart_activity(job, out);
		chart_callers(job, out);
	}
	fputs("<div class=charts>\n", out);
	if (has_profile)
		chart_time_by_node(job, out);
	chart_mpi_heat_map(job, report->log_scale, out);
	fputs("</div>\n", out);
}

static void chart_fabric(const struct report *report, FILE *out)
{
	const struct job *job = &report->job;

	if (job_has_mpi_layer(job))
		fputs("<h2 class=part>libfabric, beneath MPI</h2>\n", out);
	fputs("<div class=charts>\n", out);
	chart_distributions(job, out);
	chart_sizes(job, out);
	chart_throughput(job, out);
	chart_heat_maps(job, report->log_scale, out);
	chart_latency_by_rank(job, out);
	chart_bytes_by_rank(job, out);
	fputs("</div>\n", out);
}

/*
 * libfabric's charts come before its first table. The call tree and the causes are left out if they
 * have already been drawn as figures.
 */
static size_t print_table(const struct table *table, const void *source, const char *option,
			  FILE *out)
{
	const struct report *report = source;

	if (table == &site_costs_table && job_has_fabric(&report->job))
		chart_fabric(report, out);
	if (!report->job.options.detail && shares_are_telling(report->job.shares) &&
	    (table == &call_tree_table || table == &causes_table))
		return 0;
	return table_print_html(table, source, option, out);
}

void report_print_html(const struct report *report, FILE *out)
{
	fputs(head, out);
	print_header(&report->job, out);
	print_findings(report, out);
	chart_time(report, out);
	report_print_tables(report, print_table, out);
	fputs("</html>\n", out);
}
