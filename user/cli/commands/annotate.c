/* kprof annotate: one function's samples per source line and per instruction. */
#include "base/log.h"
#include "cli/commands/annotation.h"
#include "cli/files/inputs.h"
#include "profile/view/search.h"

#define COPIES_SHOWN 5

struct annotate_args {
	bool all, intel, no_code;
	const char *source_dir;
	struct input_args input;
	struct symbol_args symbols;
};

/* The code of one function of that name, or of one that it was inlined into. */
struct copy {
	struct listing listing;
	const struct hotspot *first;
	struct heat heat;
};

typedef VEC(struct copy) copy_vec;

static void copies_free(copy_vec *copies)
{
	vec_for_each(copy, copies)
		listing_free(&copy->listing);
	vec_free(copies);
}

/* The function that a part of a name stands for. */
static int complete_name(const struct profile *profile, const char **name, const char *input,
			 struct arena *arena, struct error *err)
{
	struct view *view with_cleanup(view_freep) = NULL;
	struct functions functions with_cleanup(functions_free) = { 0 };
	uint32_t function;
	int ret = view_new(profile, &(struct view_options){ 0 }, &view, err)
			  ?: functions_init(&functions, view)
			  ?: search_function(&functions, *name, input, &function, err);

	if (ret)
		return ret;
	*name = functions.list.items[function].frame->name;
	*name = arena_copy(arena, *name, strlen(*name));
	return *name ? 0 : -ENOMEM;
}

static bool has_code(const struct hotspot *spot)
{
	return spot->location->kind == FRAME_USER || spot->location->kind == FRAME_KERNEL;
}

static int compare_copies(const void *left, const void *right)
{
	const struct copy *a = left, *b = right;

	return COMPARE(heat_total(b->heat), heat_total(a->heat)) ?: COMPARE(a->first, b->first);
}

/* A file whose code is missing does not keep the others from being listed. */
static int list_copies(struct code_reader *reader, const hotspot_vec *spots, bool intel,
		       copy_vec *copies, struct error *err)
{
	uint32_t failed_mapping = 0;
	int failure = 0;

	for (size_t i = 0; i < spots->len;) {
		struct copy copy = { .first = &spots->items[i] };
		int ret;

		if (!has_code(copy.first) ||
		    (failure && copy.first->location->mapping == failed_mapping)) {
			i++;
			continue;
		}
		ret = listing_init(&copy.listing, reader, copy.first, spots->len - i, intel,
				   failure ? NULL : err);
		for (size_t j = 0; j < copy.listing.spot_count; j++)
			heat_add(&copy.heat, spots->items[i++].heat);
		if (ret || (ret = vec_push(copies, copy))) {
			listing_free(&copy.listing);
			failure = failure ?: ret;
			failed_mapping = copy.first->location->mapping;
		}
	}
	vec_sort(copies, compare_copies);
	return failure;
}

static int print_code(struct annotation *annotation, const hotspot_vec *spots,
		      const struct inputs *inputs, struct error *err)
{
	const struct annotate_args *args = inputs->call->args;
	struct code_reader *reader with_cleanup(code_reader_freep) = NULL;
	copy_vec copies with_cleanup(copies_free) = { 0 };
	int ret = code_reader_new(annotation->profile, &inputs->naming.sources, &reader)
			  ?: list_copies(reader, spots, args->intel, &copies, err);
	size_t shown = args->all ? copies.len : MIN(copies.len, COPIES_SHOWN);

	for (size_t i = 0; i < shown; i++)
		annotation_print_listing(annotation, &copies.items[i].listing,
					 copies.items[i].first);
	fflush(stdout);
	if (shown < copies.len)
		log_info("these are the hottest of its %zu copies; --all shows the rest",
			 copies.len);
	if (ret)
		return error_prefix(err, ret, "no instructions of %.100s", annotation->function);
	return buf_status(&annotation->row);
}

static int annotate(const struct profile *profile, const char *name, const char *operand,
		    const struct inputs *inputs, struct error *err)
{
	const struct annotate_args *args = inputs->call->args;
	const char *input = inputs_name(inputs, operand);
	bool is_server = strstr(operand, "://"); /* which keeps no addresses of named frames */
	struct annotation annotation with_cleanup(annotation_free) = {
		.profile = profile,
		.function = name,
		.shows_all = args->all,
		.console = console_of(STDOUT_FILENO),
		.source.source_dir = args->source_dir,
	};
	hotspot_vec spots auto_vec = { 0 };
	bool any_line = false, any_code = false;
	int ret = hotspots_find(profile, name, &spots);

	if (!ret && !spots.len)
		ret = complete_name(profile, &annotation.function, input, &inputs->call->arena, err)
			      ?: hotspots_find(profile, annotation.function, &spots);
	if (ret)
		return ret;
	vec_for_each(spot, &spots) {
		heat_add(&annotation.heat, spot->heat);
		any_line |= spot->file && spot->line;
		any_code |= has_code(spot) && !args->no_code && !is_server;
	}
	if (!any_line && !any_code)
		return error_set(err, -ENOENT, "%s has no source lines%s for %s", input,
				 args->no_code ? "" : " or machine code", annotation.function);
	annotation_print_heading(&annotation);
	if (annotation_print_lines(&annotation, &spots))
		return -ENOMEM;
	if (is_server && !args->no_code && !fflush(stdout))
		log_info("%s keeps no addresses; for instructions, use the host's own store",
			 input);
	return any_code ? print_code(&annotation, &spots, inputs, err) : 0;
}

/* A name may be pasted from a table or from folded text. */
static const char *without_suffix(struct invocation *call, const char *name)
{
	size_t len = strlen(name), kept = len - MIN(len, strlen("_[k]"));
	bool has_suffix = kept && name[kept] == '_' && name[kept + 1] == '[' &&
			  strchr("kji", name[kept + 2]) && name[kept + 3] == ']';

	return arena_copy(&call->arena, name, has_suffix ? kept : len);
}

static bool has_lines(const struct profile *profile)
{
	vec_for_each(function, &profile->functions)
		if (function->file)
			return true;
	return false;
}

static int run_annotate(struct invocation *call, struct error *err)
{
	const struct annotate_args *args = call->args;
	const char *name = without_suffix(call, call->operands.items[0]);
	const char *input = call->operands.items[1];
	struct inputs inputs with_cleanup(inputs_close) = { 0 };
	struct sample_filter filter with_cleanup(sample_filter_free) = { 0 };
	struct profile *profile with_cleanup(profile_freep) = NULL;
	struct view_options view = { .lines = true };
	int ret = name ? inputs_open(&inputs, call, &args->input, &view, &args->symbols, err)
		       : -ENOMEM;

	if (!ret && args->source_dir && access(args->source_dir, X_OK))
		ret = error_sys(err, neg_errno(), "--source-dir %s", args->source_dir);
	if (!ret)
		ret = sample_filter_init(&filter, &inputs, err)
			      ?: inputs_load(&inputs, input, &filter, &profile, err);
	if (ret)
		return ret;
	if (!profile->samples.len && sample_filter_chooses(&filter))
		return error_set(err, -ENODATA, "no samples match: %s",
				 inputs_explain(&inputs, &filter));
	if (profile_is_bare(profile) && !has_lines(profile))
		return error_set(err, -EINVAL,
				 "%s holds folded text, which has no addresses: record with "
				 "-o FILE.pb.zst",
				 inputs_name(&inputs, input));
	inputs_tell_other_sources(profile);
	return annotate(profile, name, input, &inputs, err);
}

static const struct option_spec specs[] = {
	{ "all", 0, NULL, "also show what lies far from any sample",
	  OPTION_FLAG(struct annotate_args, all) },
	{ "no-code", 0, NULL, "only source lines, which needs no binary",
	  OPTION_FLAG(struct annotate_args, no_code) },
	{ "intel", 0, NULL, "Intel's syntax for x86, not AT&T's",
	  OPTION_FLAG(struct annotate_args, intel) },
	{ "source-dir", 0, "DIR", "look for source files here first",
	  OPTION_DIR(struct annotate_args, source_dir) },
	{ 0 },
};

static const struct option_group group = { "What is shown", specs };

const struct command annotate_command = {
	.name = "annotate",
	.summary = "a function's samples per source line and instruction",
	.usage = "FUNCTION INPUT [OPTION...]",
	.description =
		"Shows where in a function its samples fell. SELF is time in the line or "
		"instruction itself, CALLS is time in what it called, and SHARE is both as a part "
		"of the function's total. A unique part of its name is enough.\n"
		"INPUT is a recording, a pprof file or a store. Instructions come only from the "
		"build that was sampled: the binary, a vmlinux, /proc/kcore or the cache.",
	.examples =
		(const struct command_example[]){
			{ "kprof annotate parse run.pb.zst", "which lines of parse() are hot" },
			{ "kprof annotate ksys_read run.pb.zst --vmlinux vmlinux",
			  "the same in the kernel" },
			{ 0 },
		},
	.options =
		(const struct option_use[]){
			{ &group, 0, NULL },
			{ &input_group, offsetof(struct annotate_args, input),
			  "since until from to label sample-type" },
			{ &symbol_group, offsetof(struct annotate_args, symbols), NULL },
			{ 0 },
		},
	.args_size = sizeof(struct annotate_args),
	.min_operands = 2,
	.max_operands = 2,
	.run = run_annotate,
};
