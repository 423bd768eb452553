#include "serve/profiles.h"

#include "format/format.h"
#include "profile/diff/regression.h"
#include "profile/frames/stand_ins.h"
#include "profile/merge.h"

#define FUNCTIONS_DEFAULT 50
#define FUNCTIONS_MAX 10000
#define SHARE_DIGITS 6

/* How the answer is to look. */
struct form {
	const struct format *format; /* NULL for JSON */
	struct write_options options;
	uint64_t max_functions;
};

static const char *content_type_of(const struct format *format)
{
	if (!strcmp(format->name, "html"))
		return "text/html; charset=utf-8";
	if (!strcmp(format->name, "svg"))
		return "image/svg+xml";
	return format->is_binary ? "application/octet-stream" : "text/plain; charset=utf-8";
}

static int refuse_format(bool is_diff, struct error *err)
{
	auto_buf struct buf names = { 0 };
	const struct format *format;

	for (size_t i = 0; (format = format_at(i)); i++)
		if (!is_diff || format->write_diff)
			buf_printf(&names, ", %s", format->name);
	return error_set(err, -EINVAL, "format must be one of json%s", buf_str(&names));
}

static int get_form(struct inquiry *inquiry, const struct choice *choice, bool is_diff,
		    struct form *form, struct error *err)
{
	const char *name = parameters_get(inquiry->parameters, "format", "json");
	struct view_options view = { .group_by = choice->group_by.values,
				     .group_by_count = choice->group_by.count };

	*form = (struct form){ format_by_name(name), .max_functions = FUNCTIONS_DEFAULT };
	if (form->format ? is_diff && !form->format->write_diff : strcmp(name, "json") != 0)
		return refuse_format(is_diff, err);
	if (form->format)
		inquiry->content_type = content_type_of(form->format);
	form->options.view =
		!form->format || form->format->is_for_people ? view_options_for_people(view) : view;
	return parameters_get_number(inquiry->parameters, "max", 0, FUNCTIONS_MAX,
				     &form->max_functions, err);
}

/* The labels that chose it; the recordings' own title is of all that their agents sampled. */
static int set_title(struct profile *profile, const struct store_query *query)
{
	auto_buf struct buf title = { 0 };

	for (size_t i = 0; i < query->label_count; i++)
		buf_printf(&title, "%s%s", i ? " " : "", query->labels[i]);
	profile->health.target_cpu_ns = 0;
	return buf_status(&title)
		       ?: profile_add_string(profile, title.data ?: "all services",
					     &profile->meta.target);
}

/* ClickHouse keeps no event, and advice on lost samples needs one. An agent's is the clock. */
static int assume_clock(struct profile *profile)
{
	struct profile_source *source = &profile->meta.sources[0];

	if (source->event || !source->frequency_hz ||
	    strcmp(profile_string(profile, source->type), "cpu") != 0)
		return 0;
	return profile_add_string(profile, "cpu-clock", &source->event);
}

static int load(const struct inquiry *inquiry, const struct choice *choice,
		struct profile **profile, struct error *err)
{
	const struct served_source *source = inquiry->source;
	int ret = store_query(source->name, &choice->query, profile, err);

	if (!ret && source->add_names && (*profile)->meta.has_health && (*profile)->samples.len)
		ret = source->add_names(source->ctx, *profile, err);
	return ret ?: assume_clock(*profile) ?: set_title(*profile, &choice->query);
}

static int check_samples(const struct inquiry *inquiry, const struct choice *choice,
			 const struct profile *profile, const char *context, struct error *err)
{
	auto_buf struct buf why = { 0 };

	if (profile->samples.len)
		return 0;
	inquiry_explain(inquiry, &choice->query, &why);
	return error_set(err, -ENOENT, "%s%s", context, buf_str(&why));
}

static void put_frame(struct json_writer *json, const struct view *view,
		      const struct view_frame *frame)
{
	json_text(json, "name", frame->name);
	json_text(json, "suffix", view_suffix(view, frame));
	json_text(json, "module", frame->module);
}

static void put_totals(struct inquiry *inquiry, const struct view *view)
{
	const struct profile *profile = view->profile;

	json_text(&inquiry->json, "type", profile_string(profile, view->source->type));
	json_text(&inquiry->json, "unit", profile_string(profile, view->source->unit));
	json_count(&inquiry->json, "total", (uint64_t)view->total_weight);
	inquiry_put_time(inquiry, "recorded", profile->health.sampling_ns);
	inquiry_put_health(inquiry, &profile->health, profile);
}

static int put_functions(struct inquiry *inquiry, const struct profile *profile,
			 const struct form *form, struct error *err)
{
	struct functions functions with_cleanup(functions_free) = { 0 };
	struct view *view with_cleanup(view_freep) = NULL;
	struct json_writer *json = &inquiry->json;
	uint64_t listed = 0;
	int ret = view_new(profile, &form->options.view, &view, err)
			  ?: functions_init(&functions, view);

	if (ret)
		return ret;
	json_open_object(json, NULL);
	put_totals(inquiry, view);
	json_open_array(json, "functions");
	vec_for_each(index, &functions.hottest) {
		const struct function_stats *function = &functions.list.items[*index];
		const double all = (double)functions.all.value;

		if (function->frame->kind > VIEW_MARK || ++listed > form->max_functions)
			continue;
		json_open_object(json, NULL);
		put_frame(json, view, function->frame);
		json_real(json, "self", (double)function->self.value / all, SHARE_DIGITS);
		json_real(json, "total", (double)function->total.value / all, SHARE_DIGITS);
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
	return 0;
}

int profiles_answer_sum(struct inquiry *inquiry, struct error *err)
{
	struct profile *profile with_cleanup(profile_freep) = NULL;
	struct choice choice;
	struct form form;
	int ret = inquiry_get_choice(inquiry, NULL, &choice, err)
			  ?: get_form(inquiry, &choice, false, &form, err)
			  ?: load(inquiry, &choice, &profile, err)
			  ?: check_samples(inquiry, &choice, profile, "", err);

	if (ret)
		return ret;
	return form.format ? form.format->write(profile, &form.options, inquiry->out, err)
			   : put_functions(inquiry, profile, &form, err);
}

static void put_change(struct json_writer *json, const char *key, const struct share_change *change)
{
	json_open_object(json, key);
	json_real(json, "before", change->before, SHARE_DIGITS);
	json_real(json, "after", change->after, SHARE_DIGITS);
	json_flag(json, "is_noise", change->is_noise);
	json_close_object(json);
}

static void put_changes(struct inquiry *inquiry, const struct diff *diff, uint64_t max)
{
	struct json_writer *json = &inquiry->json;
	uint64_t listed = 0;

	json_open_object(json, NULL);
	json_open_object(json, "before");
	put_totals(inquiry, diff->before);
	json_close_object(json);
	json_open_object(json, "after");
	put_totals(inquiry, diff->after);
	json_close_object(json);
	json_real(json, "noise_floor", regression_noise_floor(diff), SHARE_DIGITS);
	json_open_array(json, "functions");
	vec_for_each(function, &diff->functions) {
		if (function->frame->kind > VIEW_MARK || ++listed > max)
			continue;
		json_open_object(json, NULL);
		put_frame(json, &diff->both, function->frame);
		put_change(json, "self", &function->self);
		put_change(json, "total", &function->total);
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
}

static int get_basis(const struct inquiry *inquiry, enum diff_basis *basis, struct error *err)
{
	const char *by = parameters_get(inquiry->parameters, "by", "share");

	*basis = !strcmp(by, "time") ? DIFF_BY_SECOND : DIFF_BY_SHARE;
	if (*basis == DIFF_BY_SHARE && strcmp(by, "share") != 0)
		return error_set(err, -EINVAL, "by must be share or time");
	return 0;
}

static int compare(struct profile *before, struct profile *after, enum diff_basis basis,
		   const struct form *form, struct diff **diff, struct error *err)
{
	auto_buf struct buf other_builds = { 0 };

	if (!diff_basis_fits(basis, before) || !diff_basis_fits(basis, after))
		return error_set(err, -EINVAL, "these profiles do not say how long they ran");
	return profile_check_units(before, after, err)
		       ?: profile_align_scales(before, after)
		       ?: stand_ins_align(before, after, &other_builds)
		       ?: diff_new(before, after, basis, &form->options.view, diff, err);
}

int profiles_answer_diff(struct inquiry *inquiry, struct error *err)
{
	struct profile *before with_cleanup(profile_freep) = NULL;
	struct profile *after with_cleanup(profile_freep) = NULL;
	struct diff *diff with_cleanup(diff_freep) = NULL;
	struct choice earlier, later;
	enum diff_basis basis;
	struct form form;
	int ret = inquiry_get_choice(inquiry, "before", &earlier, err)
			  ?: inquiry_get_choice(inquiry, "after", &later, err)
			  ?: get_form(inquiry, &later, true, &form, err)
			  ?: get_basis(inquiry, &basis, err);

	ret = ret
		      ?: load(inquiry, &earlier, &before, err)
		      ?: check_samples(inquiry, &earlier, before, "nothing to compare before: ", err);
	ret = ret
		      ?: load(inquiry, &later, &after, err)
		      ?: check_samples(inquiry, &later, after, "nothing to compare after: ", err);
	ret = ret ?: compare(before, after, basis, &form, &diff, err);
	if (ret)
		return ret;
	if (form.format)
		return form.format->write_diff(diff, &form.options, inquiry->out, err);
	put_changes(inquiry, diff, form.max_functions);
	return 0;
}
