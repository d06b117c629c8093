/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The report as one page, with no script and nothing to fetch. */

#include <stdlib.h>
#include <string.h>

#include "util/report/charts.h"
#include "util/report/plot.h"
#include "util/report/rules.h"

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
	"#charts{display:grid;column-gap:12px;"
	"grid-template-columns:repeat(auto-fit,minmax(min(380px,100%),1fr))}\n"
	"pre{margin:0 0 14px;overflow-x:auto;font:13px/1.5 ui-monospace,monospace}\n"
	"figcaption{font-size:12.5px;color:var(--soft)}figcaption p{margin:0}\n"
	"figcaption span{margin-right:8px;white-space:nowrap}\n"
	"i{display:inline-block;width:10px;height:10px;margin-right:4px;background:currentColor}\n"
	"i.scale{width:110px;background:linear-gradient(90deg,"
	"color-mix(in srgb,var(--heat) 18%,transparent),var(--heat))}\n"
	"svg{display:block;width:100%}text{font-size:11.5px;fill:var(--soft)}\n"
	".mid{text-anchor:middle}.end{text-anchor:end}\n"
	".grid{stroke:var(--rule)}.frame{stroke:var(--soft);fill:none}\n"
	".line{fill:none;stroke:currentColor;stroke-width:1.7;stroke-linejoin:round}\n"
	".dashed{stroke-dasharray:4 3;stroke-width:1.1}.area{fill:currentColor;opacity:.14}\n"
	".range{stroke:currentColor;stroke-width:6;stroke-linecap:round}.dense{stroke-width:2.4}\n"
	".tile{fill:var(--heat);shape-rendering:crispEdges}\n"
	".c0{color:#1f7fcb}.c1{color:#e0701a}.c2{color:#12a07a}.c3{color:#c05fa8}"
	".c4{color:#b39a00}.c5{color:#7c8694}\n"
	"</style>\n";

static void print_header(const struct job *job, FILE *out)
{
	const char *command = job->processes[job->by_rank[0]].command;
	char *summary = job_summary(job);

	fputs("<title>fiscope: ", out);
	html_text(command, out);
	fputs("</title>\n", out);
	if (rules_warning(job)) {
		fputs("<p class=warning>", out);
		html_text(rules_warning(job), out);
		fputs("</p>\n", out);
	}
	fputs("<header><h1>", out);
	html_text(command, out);
	fputs("</h1><p>", out);
	html_text(summary, out);
	fputs(filter_is_set(&job->options.filter) ? "; filtered</p></header>\n" : "</p></header>\n",
	      out);
	free(summary);
}

static void print_findings(const struct job *job, FILE *out)
{
	fputs("<section id=findings><h2>Findings</h2>\n", out);
	fputs(job->finding_count ? "<ul>\n" : "<p>None.</p>", out);
	for (size_t i = 0; i < job->finding_count; i++) {
		fputs("<li><b>", out);
		html_text(job->findings[i].id, out);
		fputs("</b> ", out);
		html_text(job->findings[i].text, out);
		fputs("</li>\n", out);
	}
	fputs(job->finding_count ? "</ul></section>\n" : "</section>\n", out);
}

/* In the text report, a heading is a line that follows an empty one. */
static void print_tables(const struct job *job, FILE *out)
{
	char *text = NULL, *rest, *line;
	size_t len;
	FILE *tables = must_exist(open_memstream(&text, &len));
	bool heading = false;

	job_print_tables(job, tables);
	fclose(tables);
	rest = must_exist(text);
	fputs("<section id=tables><pre hidden>", out);
	while ((line = strsep(&rest, "\n"))) {
		if (*line) {
			fputs(heading ? "</pre><h2>" : "", out);
			html_text(line, out);
			fputs(heading ? "</h2><pre>" : "\n", out);
		}
		heading = !*line;
	}
	fputs("</pre></section>\n", out);
	free(text);
}

void job_print_html(const struct job *job, FILE *out)
{
	fputs(head, out);
	print_header(job, out);
	print_findings(job, out);
	fputs("<div id=charts>\n", out);
	chart_distributions(job, out);
	chart_sizes(job, out);
	chart_throughput(job, out);
	chart_heat_map(job, out);
	chart_latency_by_rank(job, out);
	chart_bytes_by_rank(job, out);
	fputs("</div>\n", out);
	print_tables(job, out);
	fputs("</html>\n", out);
}
