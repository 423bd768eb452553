#include "advice/files.h"

#include "advice/advice.h"
#include "base/text/text.h"
#include "profile/view/unnamed.h"

struct distribution {
	const char *id; /* as in os-release */
	const char *name;
	const char *debuginfod;
	const char *debug_archive; /* where its -dbgsym packages are, which apt must be told */
};

static const struct distribution distributions[] = {
	{ "arch", "Arch", "https://debuginfod.archlinux.org", NULL },
	{ "debian", "Debian", "https://debuginfod.debian.net", "deb.debian.org/debian-debug" },
	{ "fedora", "Fedora", "https://debuginfod.fedoraproject.org", NULL },
	{ "opensuse-tumbleweed", "openSUSE", "https://debuginfod.opensuse.org", NULL },
	{ "ubuntu", "Ubuntu", "https://debuginfod.ubuntu.com", "ddebs.ubuntu.com" },
};

/* The cache knows files by their build ID alone. */
void advise_on_gone_files(const struct profile *profile, struct buf *text)
{
	const struct profile_mapping *file;

	if (unnamed_files(profile, CAUSE_FILE_GONE, &file, 1) && file->build_id)
		buf_puts(text,
			 "run kprof cache add on a copy of it, then kprof report on the recording");
}

static const struct distribution *find_distribution(const char *id)
{
	for (size_t i = 0; i < ARRAY_SIZE(distributions); i++)
		if (!strcmp(distributions[i].id, id))
			return &distributions[i];
	return NULL;
}

static bool can_ask_debuginfod(const struct profile *profile UNUSED)
{
#ifdef KPROF_STATIC
	return false;
#else
	return !(profile->meta.run_options & RUN_DEBUGINFOD);
#endif
}

/* The debug packages of those files that share the first one's distribution, each once. */
static void list_packages(const struct profile *profile, const struct profile_mapping **files,
			  size_t count, struct buf *names)
{
	for (size_t i = 0; i < count; i++) {
		bool is_new =
			files[i]->debug_package && files[i]->distribution == files[0]->distribution;

		for (size_t earlier = 0; earlier < i; earlier++)
			is_new &= files[earlier]->debug_package != files[i]->debug_package;
		if (is_new)
			buf_printf(names, "%s%s", names->len ? " " : "",
				   profile_string(profile, files[i]->debug_package));
	}
}

/*
 * It goes by the file with the most samples. A package may be a third party's, which its database
 * does not tell, so servers are offered for the distribution's own packages only.
 */
void advise_on_stripped_files(const struct profile *profile, struct buf *text)
{
	const struct profile_mapping *files[ADVICE_FILES_MAX];
	size_t count = unnamed_files(profile, CAUSE_STRIPPED, files, ARRAY_SIZE(files));
	const struct distribution *distribution;
	struct buf packages auto_buf = { 0 };

	/* A name in brackets is the kernel's vdso, whose debug file is no user's to have. */
	if (!count || !files[0]->build_id ||
	    starts_with(profile_string(profile, files[0]->path), "["))
		return;
	distribution = find_distribution(profile_string(profile, files[0]->distribution));
	if (distribution && distribution->debug_archive)
		list_packages(profile, files, count, &packages);
	if (packages.len) {
		buf_printf(text, "install %s where the program runs", buf_str(&packages));
		if (strstr(buf_str(&packages), "-dbgsym"))
			buf_printf(text, " (%s's -dbgsym packages are at %s)", distribution->name,
				   distribution->debug_archive);
	}
	if (distribution && can_ask_debuginfod(profile)) {
		buf_puts(text, text->len ? "; or " : "");
		buf_printf(text, "run kprof with DEBUGINFOD_URLS=%s for %s's own packages",
			   distribution->debuginfod, distribution->name);
	}
	if (!text->len)
		buf_puts(text, ADVICE_DEBUG_DIR);
}
