/* kprof doctor: what works on this host, and how to fix what does not. */
#include <inttypes.h>
#include <stdarg.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/text/text.h"
#include "capture/host/bpf_features.h"
#include "capture/host/hazard.h"
#include "capture/host/host.h"
#include "cli/options/sampling.h"
#include "cli/terminal/console.h"
#include "cli/terminal/wrap.h"

#define OLDEST_TESTED LINUX(5, 10, 0)
#define TEXT_COLUMN 21 /* after the verdict and the name */
#define TRIAL_HZ 999
#define TRIAL_CPU_NS (50 * NS_PER_MS)

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE,
	VERDICT_WARN,
	VERDICT_FAIL
};

struct doctor {
	struct host host;
	struct console console;
	unsigned int counts[VERDICT_FAIL + 1];
};

static PRINTF_LIKE(4) void report(struct doctor *doctor, enum verdict verdict, const char *name,
				  const char *format, ...)
{
	static const struct {
		const char *word, *style;
	} looks[] = { { "ok", STYLE_GREEN },
		      { "note", STYLE_BOLD },
		      { "warn", STYLE_YELLOW },
		      { "FAIL", STYLE_RED } };
	const struct wrap wrap = { doctor->console.columns, TEXT_COLUMN, TEXT_COLUMN };
	struct buf wrapped auto_buf = { 0 };
	char text[sizeof(struct error)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	text_clean_in_place(text);
	wrap_add(&wrapped, &wrap, text);
	doctor->counts[verdict]++;
	if (verdict >= VERDICT_WARN || log_enabled(LOG_LEVEL_INFO))
		printf("%s%-4s%s  %-14s %s\n",
		       console_style(&doctor->console, looks[verdict].style), looks[verdict].word,
		       console_style(&doctor->console, STYLE_PLAIN), name,
		       buf_status(&wrapped) ? text : buf_str(&wrapped));
}

static void check_kernel(struct doctor *doctor, uint64_t version)
{
	struct utsname name = { 0 };

	uname(&name);
	report(doctor, version < OLDEST_TESTED ? VERDICT_WARN : VERDICT_OK, "kernel",
	       "%s on %s, which is Linux %u.%u.%u%s", name.release, name.machine,
	       (uint16_t)(version >> 32), (uint16_t)(version >> 16), (uint16_t)version,
	       version < OLDEST_TESTED ? ": kprof is tested on 5.10 and later" : "");
}

/* What BPF lacks is a failure only if perf's events cannot stand in. */
static void check_host(struct doctor *doctor)
{
	const bool has_perf = !host_check_perf_events(&doctor->host, false, NULL);

	for (size_t i = 0; host_check_at(i); i++) {
		const struct host_check *check = host_check_at(i);
		struct error err = { 0 };

		if (check->run(&doctor->host, &err))
			report(doctor,
			       check->is_required && !has_perf ? VERDICT_FAIL : VERDICT_WARN,
			       check->name, "%s", err.text);
		else
			report(doctor, VERDICT_OK, check->name, "%s", check->passed);
	}
}

static void check_frequency(struct doctor *doctor)
{
	struct error err = { 0 };

	if (host_check_frequency(TRIAL_HZ, &err))
		report(doctor, VERDICT_WARN, "frequency", "%s", err.text);
	else
		report(doctor, VERDICT_OK, "frequency", "up to %" PRIu64 " Hz",
		       host_max_frequency_hz());
}

static void check_hazards(struct doctor *doctor, uint64_t version)
{
	for (size_t i = 0; hazard_at(i); i++) {
		const struct hazard *hazard = hazard_at(i);

		/* Only one hazard is a warning: avoiding the others costs nothing. */
		if (hazard_affects(hazard, version))
			report(doctor, i == HAZARD_USER_READS ? VERDICT_WARN : VERDICT_NOTE,
			       hazard->name, "without fix %s, %s; %s", hazard->fix_commit,
			       hazard->description, hazard->avoidance);
		else
			report(doctor, VERDICT_OK, hazard->name,
			       "this version is free of the fault fixed by %s", hazard->fix_commit);
	}
}

static void spin(void)
{
	uint64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + TRIAL_CPU_NS;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		continue;
}

static int sample_self(struct health *health, bool *has_bpf, struct error *err)
{
	struct recorder *recorder with_cleanup(recorder_freep) = NULL;
	struct profile *profile with_cleanup(profile_freep) = NULL;
	uint32_t pid = (uint32_t)getpid();
	struct recorder_options options = { .capture.target.pids = { &pid, 1, 1 },
					    .resolver.no_dwarf = true };
	struct subscription *subscription;
	int ret = sampling_args_get(&(struct sampling_args){ 0 }, TRIAL_HZ, &options, err);

	if (!ret)
		ret = recorder_start(&options, &recorder, &subscription, err);
	if (ret)
		return ret;
	*has_bpf = !recorder_get_plan(recorder)->is_without_bpf;
	spin();
	recorder_stop(recorder);
	ret = recorder_take(recorder, subscription, &profile, err);
	if (!ret)
		*health = profile->health;
	return ret;
}

static void report_bpf(struct doctor *doctor)
{
	const struct bpf_features features = bpf_features_probe(false);

	if (features.first_lacking)
		report(doctor, VERDICT_OK, "capture",
		       "by BPF, with the programs for old kernels, since this one lacks %s",
		       features.first_lacking);
	else
		report(doctor, VERDICT_OK, "capture", "by BPF");
	if (!features.has_cookies)
		report(doctor, VERDICT_WARN, "probes", "%s", BPF_LACKS_COOKIES);
	if (!features.has_snprintf)
		report(doctor, VERDICT_WARN, "wakers", "%s", BPF_LACKS_SNPRINTF);
	if (!features.has_pointer_arguments)
		report(doctor, VERDICT_NOTE, "Java and .NET",
		       "their frames are read a moment after each sample, since this kernel "
		       "lacks the BPF verifier of Linux 5.13");
}

static void check_trial(struct doctor *doctor)
{
	struct health health = { 0 };
	struct error err = { 0 };
	bool has_bpf = false;
	int ret = sample_self(&health, &has_bpf, &err);

	if (!ret && has_bpf)
		report_bpf(doctor);
	else if (!ret)
		report(doctor, VERDICT_WARN, "capture", "by plain perf events, since %s",
		       host_check_bpf(&doctor->host, NULL) ? "BPF lacks what is said above"
							   : "the kernel refused the BPF programs");
	if (ret)
		report(doctor, VERDICT_FAIL, "trial", "%s", error_text(&err, ret));
	else
		report(doctor, health.complete_stacks ? VERDICT_OK : VERDICT_WARN, "trial",
		       "kprof took %" PRIu64 " samples of itself, %" PRIu64 " with whole stacks",
		       health.samples, health.complete_stacks);
}

static int run_doctor(struct invocation *call UNUSED, struct error *err)
{
	struct doctor doctor = { .console = console_of(STDOUT_FILENO) };
	uint64_t version = kernel_version_running();

	host_read(&doctor.host);
	check_kernel(&doctor, version);
	check_host(&doctor);
	check_frequency(&doctor);
	check_hazards(&doctor, version);
	if (!doctor.counts[VERDICT_FAIL])
		check_trial(&doctor);
	if (doctor.counts[VERDICT_FAIL])
		return error_set(err, STATUS_FAILED, "cannot sample here until each FAIL is fixed");
	return 0;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "what works on this host, and how to fix what does not",
	.usage = "[options]",
	.description =
		"Checks privileges, the kernel's settings and its known hazards, then "
		"samples itself for a moment. Run it as you would run kprof. It exits with 1 "
		"if kprof cannot sample; -q shows only what needs attention.",
	.run = run_doctor,
};
