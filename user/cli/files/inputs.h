/*
 * Saved profiles as the command line names them: files, standard input, stores and servers, for
 * `report`, `diff` and `annotate`. After inputs_open(), make a filter with sample_filter_init(),
 * and pass it to inputs_load() for each input. If the result is empty, inputs_explain() says why.
 */
#pragma once

#include "cli/files/arguments.h"
#include "cli/files/output.h"
#include "cli/files/parts.h"
#include "cli/options/groups.h"
#include "profile/inventory.h"
#include "resolve/resolver.h"

struct input_args {
	const char *since, *until, *sample_type;
	struct part part;
	bool no_timeline;
	text_vec labels, group_by;
	struct privacy_args privacy; /* for privacy_group */
};

extern const struct option_group input_group; /* struct input_args */

/* Which samples are wanted. Its strings are borrowed. */
struct sample_filter {
	uint64_t since_ns, until_ns; /* since 1970; 0 for no limit */
	text_vec labels;	     /* "KEY=VALUE" */
	struct part part;

	struct inventory offered; /* what the files that it was applied to had */
	text_vec stores;	  /* that it was applied to; they are asked only if need be */
};

struct inputs {
	struct invocation *call;
	const struct input_args *args;
	struct view_options view; /* with --group-by */
	struct resolver_options naming;
	struct resolver *resolver; /* made for the first recording */
	uint64_t now_ns;
	bool used_stdin;
};

/* These return 0, STATUS_USAGE or -errno. Call inputs_close() either way. */
int inputs_open(struct inputs *inputs, struct invocation *call, const struct input_args *args,
		const struct view_options *view, const struct symbol_args *symbols,
		struct error *err);
void inputs_close(struct inputs *inputs);

/*
 * Refuses outputs that would overwrite an operand, or a file of kernel symbols. If the outputs are
 * the operands' sum and no option alters it, they may update an operand in place.
 */
int inputs_protect(const struct inputs *inputs, const struct outputs *outputs, bool is_sum,
		   struct error *err);

/* Fills a zeroed filter from --since, --until, --from, --to and --label. */
int sample_filter_init(struct sample_filter *filter, const struct inputs *inputs,
		       struct error *err);
void sample_filter_free(struct sample_filter *filter);

/* Adds "KEY=VALUE". `option` names it in the error, here and below. */
int sample_filter_add_label(struct sample_filter *filter, const char *option, const char *text,
			    struct error *err);

/* A NULL or empty text leaves `time_ns` as it is. */
int inputs_parse_time(const struct inputs *inputs, const char *option, const char *text,
		      uint64_t *time_ns, struct error *err);

/* The chosen samples of one input, with what names can now be found. It may have none. */
int inputs_load(struct inputs *inputs, const char *input, struct sample_filter *filter,
		struct profile **profile, struct error *err);

/* Whether the filter leaves anything out. */
bool sample_filter_chooses(const struct sample_filter *filter);

/* Why the filter matched nothing: what there is, and the nearest match. It lasts as the call does.
 */
const char *inputs_explain(const struct inputs *inputs, struct sample_filter *filter);

/*
 * Warns if no sample has a label that was asked for, or what --pids or --threads shows. `filter`
 * gave `profile`, and `other` may be NULL.
 */
void inputs_check_labels(const struct inputs *inputs, struct sample_filter *filter,
			 const struct profile *profile, const struct profile *other);

/* What to call an input in a message. A URL is cut to its scheme, as it may hold a password. */
const char *inputs_name(const struct inputs *inputs, const char *input);

/* Names the sources that a view of the profile leaves out, if it has several. */
void inputs_tell_other_sources(const struct profile *profile);
