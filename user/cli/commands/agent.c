/* kprof agent: turns its options into those of agent/agent.h. */
#include "agent/agent.h"

#include <sys/utsname.h>

#include "cli/options/listening.h"
#include "cli/options/sampling.h"
#include "cli/stop_signals.h"

#define DEFAULT_HZ 19
#define DEFAULT_SAMPLE_BYTES MIB

struct agent_args {
	struct capture_target target;
	struct sampling_args sampling;
	struct symbol_args symbols;
	struct listening_args listening;
	const char *store, *node_root;
	uint64_t interval_ns, max_bytes, max_age_ns;
	text_vec labels, push_urls;
	bool timeline;
};

/* The options, with what they point to. */
struct setup {
	struct agent_options options;
	struct listening listening;
	struct utsname system;
};

static const struct option_spec recording_specs[] = {
	{ "store", 0, "DIR", "where recordings go: /var/lib/kprof",
	  OPTION_DIR(struct agent_args, store) },
	{ "interval", 0, "TIME", "one recording per interval: 10s",
	  OPTION_DURATION(struct agent_args, interval_ns), .min = 100 * NS_PER_MS,
	  .max = 3600 * NS_PER_SEC },
	{ "frequency", 'F', "HZ", "samples per second per CPU: 19",
	  OPTION_NUMBER(struct agent_args, sampling.frequency_hz), .min = 1 },
	{ "timeline", 0, NULL, "keep each sample's time in the store",
	  OPTION_FLAG(struct agent_args, timeline) },
	{ "label", 0, "KEY=VALUE", "added to every sample; may be repeated",
	  OPTION_TEXTS(struct agent_args, labels) },
	{ "max-size", 0, "SIZE", "remove the oldest recordings beyond this: 1G",
	  OPTION_SIZE(struct agent_args, max_bytes), .min = 4 * KIB },
	{ "max-age", 0, "TIME", "remove recordings older than this: 7d",
	  OPTION_AGE(struct agent_args, max_age_ns), .min = NS_PER_SEC },
	{ "node-root", 0, "DIR", "the root of the /var that names containers: /",
	  OPTION_DIR(struct agent_args, node_root) },
	{ 0 },
};

static const struct option_spec network_specs[] = {
	{ "push", 0, "URL",
	  "clickhouse://HOST:PORT/DATABASE, pyroscope://HOST:PORT or otlp://HOST:PORT, or their "
	  "+https forms; may be repeated",
	  OPTION_TEXTS(struct agent_args, push_urls) },
	{ 0 },
};

static const struct option_group recording_group = { "Recording", recording_specs };
static const struct option_group network_group = { "Network", network_specs };

static void setup_free(struct setup *setup)
{
	vec_free(&setup->options.labeller.own);
	listening_free(&setup->listening);
}

static int add_label(struct invocation *call, const char *text, label_vec *labels,
		     struct error *err)
{
	size_t key_len = strcspn(text, "=");
	struct label label = { arena_copy(&call->arena, text, key_len), text + key_len + 1 };

	if (!label.key)
		return -ENOMEM;
	if (!text[key_len])
		return usage_error(err, "--label %.100s: expected KEY=VALUE", text);
	if (labeller_check(label, err))
		return error_prefix(err, STATUS_USAGE, "--label %.100s", text);
	return labels_set(labels, label.key, label.value);
}

static int set_labels(struct invocation *call, struct setup *setup, struct error *err)
{
	const struct agent_args *args = call->args;
	struct labeller *labeller = &setup->options.labeller;
	int ret = 0;

	if (args->labels.len > USER_LABELS_MAX)
		return usage_error(err, "--label can be given %d times at most", USER_LABELS_MAX);
	if (*args->node_root && access(args->node_root, X_OK))
		return error_sys(err, neg_errno(), "cannot use --node-root %.600s",
				 args->node_root);
	uname(&setup->system);
	labeller->host = setup->system.nodename;
	labeller->node_root = args->node_root;
	for (size_t i = 0; !ret && i < args->labels.len; i++)
		ret = add_label(call, args->labels.items[i], &labeller->own, err);
	return ret;
}

static int set_listening(const struct agent_args *args, struct setup *setup, struct error *err)
{
	int ret;

	if (!args->listening.address)
		return 0;
	ret = listening_args_get(&args->listening, &setup->listening, err);
	setup->options.listen = &setup->listening.address;
	setup->options.token = setup->listening.token;
	setup->options.serves_anyone = args->listening.no_token;
	return ret;
}

static int set_sampling(struct invocation *call, struct recorder_options *recorder,
			struct error *err)
{
	const struct agent_args *args = call->args;
	struct capture_target *target = &recorder->capture.target;
	int ret;

	*target = args->target;
	target->all = !target_args_count(target);
	ret = target_args_check(target, NULL, err)
		      ?: target_args_resolve(call, target, args->node_root, err);
	ret = ret ?: sampling_args_get(&args->sampling, DEFAULT_HZ, recorder, err);
	recorder->capture.sample_bytes = recorder->capture.sample_bytes ?: DEFAULT_SAMPLE_BYTES;
	return ret ?: symbol_args_get(call, &args->symbols, &recorder->resolver.sources, err);
}

static int set_up(struct invocation *call, struct setup *setup, struct error *err)
{
	const struct agent_args *args = call->args;
	int ret;

	if (args->push_urls.len > AGENT_TARGETS_MAX)
		return usage_error(err, "--push can be given %d times at most", AGENT_TARGETS_MAX);
	if (args->max_age_ns <= args->interval_ns)
		return usage_error(err,
				   "--max-age must be longer than --interval, or each recording "
				   "would be removed as it is written");
	setup->options = (struct agent_options){
		.recorder.timeline = args->timeline,
		.interval_ns = args->interval_ns,
		.store = args->store,
		.retention = { .max_bytes = args->max_bytes, .max_age_ns = args->max_age_ns },
		.push_urls = args->push_urls.items,
		.push_count = args->push_urls.len,
	};
	ret = set_sampling(call, &setup->options.recorder, err) ?: set_labels(call, setup, err);
	return ret ?: set_listening(args, setup, err);
}

static int run(struct invocation *call, struct error *err)
{
	struct setup setup with_cleanup(setup_free) = { 0 };
	struct agent *agent with_cleanup(agent_freep) = NULL;
	auto_close int stop_fd = stop_signals_open(0, NULL);
	int ret = stop_fd < 0 ? stop_fd : set_up(call, &setup, err);

	if (ret)
		return ret;
	ret = agent_new(&setup.options, &agent, err);
	if (ret)
		return ret == -EINVAL ? STATUS_USAGE : ret;
	return agent_run(agent, stop_fd, err);
}

const struct command agent_command = {
	.name = "agent",
	.summary = "profile a host all the time",
	.usage = "[options]",
	.description =
		"Samples every process, unless -p or --cgroup narrows that, and writes one "
		"recording per interval to its store. kprof report and kprof diff read the store "
		"while it runs. It can also push the recordings to ClickHouse, to Pyroscope, or as "
		"OTLP over HTTP to an OpenTelemetry Collector.\n"
		"With --listen it serves the explorer at /, its queries under /api/, and "
		"/debug/pprof/profile, /metrics and /healthz.\n"
		"Passwords and tokens never go in a URL. Add ?password_file=FILE or "
		"?token_file=FILE to it, or set KPROF_CLICKHOUSE_PASSWORD, KPROF_PYROSCOPE_TOKEN, "
		"KPROF_OTLP_TOKEN and so on.",
	.examples =
		(const struct command_example[]){
			{ "sudo kprof agent --listen 7070",
			  "with the explorer at http://localhost:7070" },
			{ "sudo kprof agent --push clickhouse://db:8123/kprof --label env=prod",
			  "as one of a fleet" },
			{ 0 },
		},
	.options =
		(const struct option_use[]){
			{ &recording_group, 0, NULL },
			{ &network_group, 0, NULL },
			{ &listening_group, offsetof(struct agent_args, listening), NULL },
			{ &target_group, offsetof(struct agent_args, target),
			  "pid name unit container cgroup" },
			{ &sampling_group, offsetof(struct agent_args, sampling),
			  "wall off-cpu resident event slower-than count "
			  "unwind max-depth max-profile-size no-jvm-attach no-interp "
			  "capture assume-safe-kernel" },
			{ &symbol_group, offsetof(struct agent_args, symbols), NULL },
			{ 0 },
		},
	.args_size = sizeof(struct agent_args),
	.defaults = &(const struct agent_args){ .store = "/var/lib/kprof",
						.node_root = "",
						.sampling.always_times = true,
						.interval_ns = 10 * NS_PER_SEC,
						.max_bytes = GIB,
						.max_age_ns = 7 * NS_PER_DAY },
	.reads_environment = true,
	.run = run,
};
