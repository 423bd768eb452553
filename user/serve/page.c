#include "serve/page.h"

#include "base/clock.h"
#include "format/flame/html.h"
#include "serve/parameters.h"
#include "store/inventory.h"

#define QUERY_SECONDS_MAX 10
#define QUERY_STACKS_MAX 100000
#define SUGGESTIONS_MAX 256

struct suggestions {
	struct strtab texts;
	const char *items[SUGGESTIONS_MAX];
	size_t count;
};

struct form {
	struct suggestions labels, keys;
	struct html_field fields[2 + 2 * (PAGE_LABELS_MAX + 1)];
	size_t count;
};

static void form_free(struct form *form)
{
	strtab_free(&form->labels.texts);
	strtab_free(&form->keys.texts);
}

static void suggest(struct suggestions *list, const char *text)
{
	uint32_t id;

	if (list->count < SUGGESTIONS_MAX && !strtab_intern_str(&list->texts, text, &id) &&
	    id > list->count)
		list->items[list->count++] = strtab_str(&list->texts, id);
}

static uint64_t query_deadline_ns(void)
{
	return monotonic_ns() + QUERY_SECONDS_MAX * NS_PER_SEC;
}

/* Offers the labels of the newest recording. They are only a help, so a failure leaves them out. */
static void find_suggestions(struct form *form, const char *source)
{
	struct store_query query = { .until_ns = realtime_ns(),
				     .deadline_ns = query_deadline_ns() };
	struct label_list_options options = { .max_values = SUGGESTIONS_MAX };
	struct label_list list with_cleanup(label_list_free) = { 0 };
	auto_buf struct buf text = { 0 };
	struct store_span span;

	if (store_span(source, &query, &span, NULL) || !span.last_ns)
		return;
	query.since_ns = span.last_ns;
	if (store_labels(source, &query, &options, &list, NULL))
		return;
	/* The commonest values of every label come first, so that no label crowds out the rest. */
	for (size_t rank = 0; rank < SUGGESTIONS_MAX; rank++) {
		vec_for_each(label, &list.labels) {
			if (rank >= label->values.len)
				continue;
			buf_truncate(&text, 0);
			buf_printf(&text, "%s=%s", label->key, label->values.items[rank].text);
			suggest(&form->labels, buf_str(&text));
			suggest(&form->keys, label->key);
		}
	}
}

/* A field for each value, and an empty one for the next. */
static void add_fields(struct form *form, struct html_field field, const char *const *values,
		       size_t count, const struct suggestions *suggestions)
{
	field.suggestions = suggestions->items;
	field.suggestion_count = suggestions->count;
	for (size_t i = 0; i <= count; i++) {
		field.value = i < count ? values[i] : NULL;
		form->fields[form->count++] = field;
	}
}

static void fill_form(struct form *form, const struct page_query *page)
{
	form->fields[form->count++] = (struct html_field){ "since", "Since", page->since,
							   .placeholder = PAGE_SINCE_DEFAULT };
	form->fields[form->count++] =
		(struct html_field){ "until", "Until", page->until, .placeholder = "now" };
	add_fields(form, (struct html_field){ "label", "Label", .placeholder = "KEY=VALUE" },
		   page->labels, page->query.label_count, &form->labels);
	add_fields(form, (struct html_field){ "group_by", "Group by", .placeholder = "KEY" },
		   page->group_by, page->query.group_by_count, &form->keys);
}

static int write_page(const struct profile *profile, const struct store_query *query,
		      const struct html_form *form, struct buf *body, struct error *err)
{
	struct write_options options = { .view = view_options_for_people((struct view_options){
						 .group_by = query->group_by,
						 .group_by_count = query->group_by_count }) };
	auto_free char *html = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&html, &size);
	int ret;

	if (!out)
		return -ENOMEM;
	ret = html_write_with_form(profile, &options, form, out, err);
	if (ferror(out) | fclose(out))
		ret = ret ?: -ENOMEM;
	if (!ret)
		buf_add(body, html, size);
	return ret ?: buf_status(body);
}

static bool has_key(const struct profile *profile, const char *key)
{
	vec_for_each(sample, &profile->samples)
		if (profile_label(profile, sample->labels, key))
			return true;
	return profile_run_label(profile, key);
}

/* Says what there is, if the query's range, a label or a group matches nothing. */
static void explain(const char *source, const struct store_query *query,
		    const struct profile *profile, struct buf *text)
{
	struct inventory inventory with_cleanup(inventory_free) = { query->since_ns,
								    .until_ns = query->until_ns };
	const char *missing = NULL;

	for (size_t i = 0; i < query->group_by_count; i++)
		missing = has_key(profile, query->group_by[i]) ? missing : query->group_by[i];
	if ((profile->samples.len && !missing) ||
	    store_inventory(source, query_deadline_ns(), &inventory, NULL))
		return;
	if (!profile->samples.len)
		inventory_explain(&inventory, query->labels, query->label_count, text);
	else if (missing)
		inventory_lacks_key(&inventory, missing, text);
}

int page_answer(const char *source, const struct request *request, struct response *response,
		struct error *err)
{
	struct profile *profile with_cleanup(profile_freep) = NULL;
	struct form form with_cleanup(form_free) = { 0 };
	struct buf message auto_buf = { 0 };
	struct error why = { 0 };
	struct page_query page;
	int ret = parameters_for_page(&request->parameters, realtime_ns(), &page, &why);

	page.query.deadline_ns = query_deadline_ns();
	page.query.max_stacks = QUERY_STACKS_MAX;
	ret = ret ?: store_query(source, &page.query, &profile, &why);
	if (ret) {
		response->status = ret == -EINVAL || ret == -E2BIG ? 400 : 500;
		profile = profile_new();
		buf_puts(&message, error_text(&why, ret));
	} else {
		explain(source, &page.query, profile, &message);
	}
	if (!profile)
		return -ENOMEM;
	find_suggestions(&form, source);
	fill_form(&form, &page);
	response->content_type = "text/html; charset=utf-8";
	return write_page(profile, &page.query,
			  &(struct html_form){ form.fields, form.count, message.data },
			  &response->body, err);
}
