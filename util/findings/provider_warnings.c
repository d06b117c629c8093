/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finding reports the providers' warnings that matter. A healthy job has many, from providers
 * that find no device and from peers that close first. So a warning counts only if it says what to
 * change, or was the last before a process failed. A warning's "shares" are its counts for each
 * process that gave it.
 */

#include <ctype.h>
#include <string.h>

#include "util/findings/deaths.h"
#include "util/findings/findings.h"
#include "util/findings/phrases.h"
#include "util/model/job.h"
#include "util/model/variables.h"
#include "util/model/warnings.h"
#include "util/system/variable_names.h"

#define MAX_WARNINGS_REPORTED 4
#define LAST_WORDS_NS (200 * NS_PER_MS)

/* This table has advice for the warnings that name no variable themselves. */
static const struct {
	const char *provider;
	const char *text;
	const char *advice;
} cures[] = {
	{ "cxi", "Flow control EQ full", "Raise FI_CXI_DEFAULT_CQ_SIZE." },
	{ "cxi", "HW EQ saturated", "Raise FI_CXI_DEFAULT_CQ_SIZE." },
	{ "cxi", "Flow control UX LE resources",
	  "The NIC ran out of match entries: set FI_CXI_RX_MATCH_MODE=hybrid, or software." },
	{ "ofi_rxm", "eager_limit mismatch",
	  "Give every process the same FI_OFI_RXM_BUFFER_SIZE." },
};

/*
 * Returns whether the warning is from a provider that the process uses. libfabric asks every
 * provider for devices, and those that find none warn of it.
 */
static bool concerns(const struct job *job, const struct warning *warning, size_t process)
{
	const char *in_use = job->processes[process].provider;

	if (!*in_use)
		in_use = variable_value(job, process, "FI_PROVIDER");
	if (!strcmp(warning->provider, "core"))
		return strncmp(warning->function, "fi_getinfo", strlen("fi_getinfo")) != 0 ||
		       !*job->processes[process].provider;
	return text_list_find(in_use, ';', warning->provider) >= 0;
}

static bool came_after_startup(const struct job *job, const struct warned *share)
{
	uint64_t first_transfer = job->processes[share->process].startup.first_transfer;

	return first_transfer && share->last >= first_transfer;
}

/* Returns "" if the text names no variable. Flags and error codes begin with FI_ too. */
static struct phrase variable_named_in(const char *text)
{
	for (const char *at = text; (at = strstr(at, "FI_")); at++) {
		struct phrase name = { "" };
		int len = 0;

		while (isupper((unsigned char)at[len]) || isdigit((unsigned char)at[len]) ||
		       at[len] == '_')
			len++;
		phrase_append(&name, "%.*s", len, at);
		if (variable_is_known(name.text))
			return name;
	}
	return (struct phrase){ "" };
}

/* Providers complain of a bad value by the short name, as in "Unrecognized rx_match_mode". */
static const struct variable *variable_rejected(const struct job *job,
						const struct warning *warning)
{
	bool is_core = !strcmp(warning->provider, "core");

	for (size_t i = 0; i < job->variables->count; i++) {
		const struct variable *variable = job->variables->list[i];
		const char *word =
			is_core ? variable->name + strnlen(variable->name, strlen("FI_")) :
				  variable_after_provider(variable->name, warning->provider);

		if (word && strchr(word, '_') && variable->status == SETTING_DEFINED &&
		    strcasestr(warning->text, word) &&
		    variable_is_set_in(variable, warning->shares[0].process))
			return variable;
	}
	return NULL;
}

/* Returns "" if the warning names nothing to change. */
static struct phrase cure_for(const struct warning *warning)
{
	struct phrase name = variable_named_in(warning->text), cure = { "" };

	if (*name.text)
		phrase_append(&cure, "Change %s as it says.", name.text);
	for (size_t i = 0; i < ARRAY_SIZE(cures) && !*cure.text; i++)
		if (!strcmp(warning->provider, cures[i].provider) &&
		    strstr(warning->text, cures[i].text))
			phrase_append(&cure, "%s", cures[i].advice);
	return cure;
}

static struct finding *report(const struct job *job, struct findings *findings,
			      const struct warning *warning, const struct warned *share,
			      const char *when)
{
	struct phrase where = { "" }, often = { "" };
	struct finding *finding;

	if (share->stack && share->stack->site)
		phrase_append(&where, " during %s", share->stack->site->text);
	if (warning->count > 1)
		phrase_append(&often, " It came %s times, on %s.",
			      format_count(warning->count).text,
			      phrase_count(warning->share_count, "rank").text);
	finding = finding_add(findings, "provider-warning", "%s warned rank %d%s%s: \"%s\".%s",
			      strcmp(warning->provider, "core") ? warning->provider : "libfabric",
			      job->processes[share->process].rank, where.text, when,
			      warned_text(warning, share), often.text);
	finding_add_rank(finding, job->processes[share->process].rank);
	for (size_t i = 0; i < warning->share_count; i++)
		finding_add_rank(finding, job->processes[warning->shares[i].process].rank);
	return finding;
}

/*
 * If a process has transferred and has closed its endpoints, libfabric is not the reason for its
 * error status.
 */
static bool has_failed(const struct job *job, size_t process)
{
	if (job->processes[process].state == PROCESS_UNKNOWN)
		return false;
	return has_died(&job->processes[process]) ||
	       (exited_with_error(&job->processes[process]) &&
		!job->processes[process].startup.first_transfer);
}

/*
 * Returns the index of the process that failed first, or SIZE_MAX. The last warnings of the other
 * processes are only consequences of that failure.
 */
static size_t first_to_fail(const struct job *job)
{
	const struct process *processes = job->processes;
	size_t first = SIZE_MAX;

	for (size_t i = 0; i < job->process_count; i++)
		if (has_failed(job, i) &&
		    (first == SIZE_MAX ||
		     processes[i].liveness.seen < processes[first].liveness.seen))
			first = i;
	return first;
}

struct last_warning {
	const struct warning *warning; /* This is NULL if there was no warning. */
	const struct warned *share;
};

/* A warning that says what to change is worth more than those that followed from it. */
static bool is_more_useful(struct last_warning words, struct last_warning other)
{
	bool cures_it = *cure_for(words.warning).text;

	if (other.warning && cures_it != (bool)*cure_for(other.warning).text)
		return cures_it;
	return !other.warning || words.share->last > other.share->last;
}

/* In a process that had begun to transfer, the warnings of its start-up are not the reason. */
static struct last_warning last_warning_of(const struct job *job, size_t process)
{
	bool had_started = job->processes[process].startup.first_transfer;
	struct last_warning last = { 0 };

	for (size_t i = 0; i < job->warnings->count; i++) {
		const struct warning *warning = job->warnings->list[i];

		for (size_t j = 0; j < warning->share_count; j++) {
			struct last_warning words = { warning, &warning->shares[j] };

			if (words.share->process == process &&
			    elapsed(words.share->last, job->processes[process].liveness.seen) <
				    LAST_WORDS_NS &&
			    concerns(job, warning, process) &&
			    (!had_started || came_after_startup(job, words.share)) &&
			    is_more_useful(words, last))
				last = words;
		}
	}
	return last;
}

static const struct warning *report_last_warning(const struct job *job, struct findings *findings)
{
	size_t process = first_to_fail(job);
	struct last_warning last =
		process == SIZE_MAX ? (struct last_warning){ 0 } : last_warning_of(job, process);
	struct finding *finding;
	struct phrase cure;

	if (!last.warning)
		return NULL;
	finding = report(job, findings, last.warning, last.share,
			 exited_with_error(&job->processes[process]) ?
				 ", just before it exited with an error" :
				 ", just before it died");
	cure = cure_for(last.warning);
	if (*cure.text) {
		finding_advise(finding, "%s", cure.text);
	} else {
		finding_advise(finding, "The table of warnings has those that came before.");
		finding->sorts_as = "error-completion";
	}
	return last.warning;
}

static const struct warned *share_after_startup(const struct job *job,
						const struct warning *warning)
{
	for (size_t i = 0; i < warning->share_count; i++)
		if (came_after_startup(job, &warning->shares[i]) &&
		    concerns(job, warning, warning->shares[i].process))
			return &warning->shares[i];
	return NULL;
}

static struct finding *report_if_curable(const struct job *job, struct findings *findings,
					 const struct warning *warning)
{
	const struct variable *rejected = variable_rejected(job, warning);
	const struct warned *share = share_after_startup(job, warning);
	struct phrase cure = cure_for(warning);
	struct finding *finding = NULL;

	if (share && *cure.text) {
		finding = report(job, findings, warning, share, "");
		finding_advise(finding, "%s", cure.text);
		finding->sorts_as = "port-retries";
	} else if (rejected && concerns(job, warning, warning->shares->process)) {
		finding = report(job, findings, warning, warning->shares, "");
		finding_advise(finding, "Check %s=%s against 'fi_info -e'.", rejected->name,
			       rejected->value);
		finding->sorts_as = "unknown-setting";
	}
	return finding;
}

void find_provider_warnings(const struct job *job, struct findings *findings)
{
	const struct warning *last = report_last_warning(job, findings);
	size_t reported = 0;

	for (size_t i = 0; i < job->warnings->count && reported < MAX_WARNINGS_REPORTED; i++)
		if (job->warnings->list[i] != last)
			reported += !!report_if_curable(job, findings, job->warnings->list[i]);
}
