#include "cli/options/option.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text/nearest.h"
#include "base/text/times.h"

static bool has_word(const char *words, const char *word)
{
	size_t len = strlen(word);

	for (const char *at = words; (at = strstr(at, word)); at++)
		if ((at == words || at[-1] == ' ') && (!at[len] || at[len] == ' '))
			return true;
	return false;
}

const struct option_spec *option_next(const struct option_use *use,
				      const struct option_spec *previous)
{
	const struct option_spec *spec = previous ? previous + 1 : use->group->specs;

	while (spec->name && use->only && !has_word(use->only, spec->name))
		spec++;
	return spec->name ? spec : NULL;
}

const char *option_list_choices(option_choice_fn *choices, char text[OPTION_TEXT_MAX])
{
	text[0] = '\0';
	for (size_t i = 0; choices(i); i++) {
		const char *joint = choices(i + 1) ? ", " : " or ";
		size_t len = strlen(text);

		snprintf(text + len, OPTION_TEXT_MAX - len, "%s%s", i ? joint : "", choices(i));
	}
	return text;
}

const char *option_env_name(const struct option_spec *spec, char text[OPTION_TEXT_MAX])
{
	snprintf(text, OPTION_TEXT_MAX, OPTION_ENV_PREFIX "%s", spec->name);
	for (char *c = text; *c; c++)
		*c = *c == '-' ? '_' : (char)toupper(*c);
	return text;
}

/* Only the environment gives a flag a value. */
static int parse_flag(const struct option_spec *spec UNUSED, const char *text, void *field,
		      struct error *err)
{
	static const char *const words[] = { "0", "1", "false", "true", "no", "yes", "off", "on" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (!strcasecmp(text, words[i])) {
			*(bool *)field = i % 2;
			return 0;
		}
	return error_set(err, -EINVAL, "expected 1 or 0");
}

static int parse_choice(const struct option_spec *spec, const char *text, void *field,
			struct error *err)
{
	struct nearest nearest = { .word = text };
	char list[OPTION_TEXT_MAX];

	for (unsigned int i = 0; spec->choices(i); i++) {
		if (!strcmp(text, spec->choices(i))) {
			*(unsigned int *)field = i;
			return 0;
		}
		nearest_offer(&nearest, spec->choices(i));
	}
	if (nearest.best)
		return error_set(err, -EINVAL, "did you mean '%s'?", nearest.best);
	return error_set(err, -EINVAL, "expected %s", option_list_choices(spec->choices, list));
}

static int parse_text(const struct option_spec *spec, const char *text, void *field,
		      struct error *err)
{
	unsigned int index;

	if (spec->choices && parse_choice(spec, text, &index, err))
		return -EINVAL;
	*(const char **)field = text;
	return 0;
}

static int parse_texts(const struct option_spec *spec UNUSED, const char *text, void *field,
		       struct error *err UNUSED)
{
	return vec_push((text_vec *)field, text);
}

static int store_in_range(const struct option_spec *spec, uint64_t value, double scale,
			  const char *unit, void *field, struct error *err)
{
	bool low = value < spec->min;

	if (low || (spec->max && value > spec->max))
		return error_set(err, -EINVAL, "the %s allowed is %.15g%s", low ? "least" : "most",
				 (double)(low ? spec->min : spec->max) / scale, unit);
	*(uint64_t *)field = value;
	return 0;
}

static int parse_number(const struct option_spec *spec, const char *text, void *field,
			struct error *err)
{
	uint64_t value;

	if (!parse_dec(text, &value))
		return error_set(err, -EINVAL, "expected a whole number");
	return store_in_range(spec, value, 1, "", field, err);
}

static int parse_time(const struct option_spec *spec, const char *text, void *field,
		      struct error *err)
{
	uint64_t ns;

	return times_parse_duration(text, &ns, err)
		       ?: store_in_range(spec, ns, NS_PER_SEC, "s", field, err);
}

static int parse_age(const struct option_spec *spec, const char *text, void *field,
		     struct error *err)
{
	uint64_t ns;

	return times_parse_age(text, &ns, err)
		       ?: store_in_range(spec, ns, NS_PER_SEC, "s", field, err);
}

static int parse_bytes(const struct option_spec *spec, const char *text, void *field,
		       struct error *err)
{
	uint64_t bytes;

	if (!parse_size(text, &bytes))
		return error_set(err, -EINVAL, "expected a size such as 64K, 500M or 1.5G");
	return store_in_range(spec, bytes, 1, " bytes", field, err);
}

static int add_once(u32_vec *list, uint32_t number)
{
	vec_for_each(item, list)
		if (*item == number)
			return 0;
	return vec_push(list, number);
}

/* White space separates too, for `-p "$(pidof nginx)"`. */
static int parse_ids(const struct option_spec *spec, const char *text, void *field,
		     struct error *err)
{
	if (spec->letter == 'p' && isalpha((unsigned char)*text))
		return error_set(err, -EINVAL, "expected IDs; for a program, use --name %.100s",
				 text);
	do {
		uint64_t id;

		if (!scan_dec(&text, &id) || !id || id > INT32_MAX)
			return error_set(err, -EINVAL, "expected IDs such as 1234 or 12,34");
		if (add_once(field, (uint32_t)id))
			return -ENOMEM;
		text += strspn(text, ", \t\r\n");
	} while (*text);
	return 0;
}

static int parse_cpus(const struct option_spec *spec UNUSED, const char *text, void *field,
		      struct error *err)
{
	u32_vec cpus auto_vec = { 0 };
	int ret = parse_cpu_list(text, &cpus);

	if (ret == -EINVAL)
		return error_set(err, ret, "expected a list of CPUs such as 0,2-5");
	for (size_t i = 0; !ret && i < cpus.len; i++)
		ret = add_once(field, cpus.items[i]);
	return ret;
}

const struct option_type option_flag = { parse_flag, false };
const struct option_type option_text = { parse_text, false };
const struct option_type option_texts = { parse_texts, true };
const struct option_type option_number = { parse_number, false };
const struct option_type option_duration = { parse_time, false };
const struct option_type option_age = { parse_age, false };
const struct option_type option_size = { parse_bytes, false };
const struct option_type option_choice = { parse_choice, false };
const struct option_type option_ids = { parse_ids, true };
const struct option_type option_cpus = { parse_cpus, true };
