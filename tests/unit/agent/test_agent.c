#include <sys/mman.h>

#include "agent/agent.h"
#include "agent/node.h"
#include "agent/own_memory.h"
#include "agent/pusher.h"
#include "agent/workload.h"
#include "profile/made.h"
#include "store/store.h"
#include "unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OUTER_ID "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define UID "0f4c3a52-7c1e-4b7e-9d0a-2f6f1b8e5c11"
#define SLICE "kubepods-burstable-pod0f4c3a52_7c1e_4b7e_9d0a_2f6f1b8e5c11.slice"
#define POD "/kubepods.slice/kubepods-burstable.slice/" SLICE

TEST(cgroup_paths_tell_the_container_pod_and_unit)
{
	static const struct {
		const char *path, *container_id, *pod_uid, *unit;
	} cases[] = {
		{ "/", "", "", "" },
		{ "/system.slice/redis-server.service", "", "", "redis-server" },
		{ "/system.slice/system-my\\x2dapp.slice/my\\x2dapp@3.service/a", "", "",
		  "my-app" },
		{ "/user.slice/user-1000.slice/user@1000.service/app.slice/a.scope", "", "", "" },
		{ "/user.slice/user@1000.service/app.slice/sync.service", "", "", "sync" },
		{ "/docker/" ID, ID, "", "" },
		{ "/system.slice/docker-" ID ".scope", ID, "", "" },
		{ "/machine.slice/libpod-" ID ".scope/container", ID, "", "" },
		{ "/libpod_parent/libpod-" ID, ID, "", "" },
		{ "/machine.slice/libpod-conmon-" ID ".scope", "", "", "" },
		{ "/system.slice/web.service/libpod-payload-" ID, ID, "", "web" },
		{ "/kubepods/burstable/pod" UID "/" ID, ID, UID, "" },
		{ "/kubepods/pod" UID "/crio-" ID, ID, UID, "" },
		{ "/kubepods/pod0123456789abcdef0123456789abcdef", "",
		  "0123456789abcdef0123456789abcdef", "" },
		{ POD "/cri-containerd-" ID ".scope", ID, UID, "" },
		{ POD "/crio-conmon-" ID ".scope", "", UID, "" },
		{ "/system.slice/containerd.service/" SLICE ":cri-containerd:" ID, ID, UID, "" },
		{ "/../../" SLICE "/crio-" ID ".scope", ID, UID, "" },
		{ "/docker/" OUTER_ID "/kubelet.slice/kubelet-" SLICE, "", UID, "" },
		{ "/podcast/0" ID, "", "", "" },
		{ "/system.slice/containerd.service", "", "", "containerd" },
		{ "/system.slice/containerd.service/system.slice:nerdctl:" ID, ID, "", "" },
		{ "/system.slice/run-r8c1f0a7e5d2b4c69a3f1e0d9b8c7a6f5.service", "", "", "" },
		{ "/system.slice/run-u42.service", "", "", "" },
		{ "/system.slice/run-p4021-i4321.service", "", "", "" },
		{ "/system.slice/run-reports.service", "", "", "run-reports" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct cgroup_facts facts = cgroup_path_parse(cases[i].path);

		CHECK_STR(unit_format("%zu %s %s %s", i, facts.container_id, facts.pod_uid,
				      facts.unit),
			  unit_format("%zu %s %s %s", i, cases[i].container_id, cases[i].pod_uid,
				      cases[i].unit));
	}
}

TEST(docker_name_is_the_outermost)
{
	const char *json = "{\"Args\":[\"}\\\"Name\\\":\\\"/a\\\\\"],\"M\":{\"Name\":\"/b\"},"
			   "\"Name\":\"/web\"}";
	struct node_names names = { 0 };

	node_parse_docker_name(json, strlen(json) - 2, &names);
	CHECK_STR(names.container, "");
	node_parse_docker_name(json, strlen(json), &names);
	CHECK_STR(names.container, "web");
}

TEST(docker_configuration_past_its_limit_gives_no_name)
{
	const char *path = unit_write_text("var/lib/docker/containers/" ID "/config.v2.json",
					   "{\"Name\":\"/web\"}");
	const struct cgroup_facts facts = cgroup_path_parse("/docker/" ID);
	struct node node with_cleanup(node_free) = { .root = unit_tmpdir() };
	struct node_names names;

	CHECK_OK(node_find_names(&node, &facts, &names));
	CHECK_STR(names.container, "web");
	REQUIRE_OK(truncate(path, 100 * GIB));
	CHECK_OK(node_find_names(&node, &facts, &names));
	CHECK_STR(names.container, "");
}

#define LONG "a-name-that-is-long-enough-for-kubernetes-to-cut-it"

TEST(the_pods_of_a_workload_share_its_name)
{
	static const char *const cases[][2] = {
		{ "checkout-7d9f8b6c54-x2k9p", "checkout" }, /* Deployment */
		{ "api-v2-5c8d7f9b6-qwrtz", "api-v2" },
		{ "node-exporter-8zl4n", "node-exporter" }, /* DaemonSet or Job */
		{ "shard-2-8zl4n", "shard-2" },
		{ "backup-29538720-m7bvc", "backup" }, /* CronJob */
		{ "postgres-12", "postgres" },	       /* StatefulSet */
		{ "etcd-node-1", "etcd" },	       /* static */
		{ LONG "-7d9f8bx2k9p", LONG },
		{ LONG "-295387m7bvc", LONG },
		{ LONG "-in-twox2k9p", LONG "-in-two" },
		{ "my-nginx", "my-nginx" },
		{ "web-https", "web-https" },
		{ "web-https-x2k9p", "web-https" },
		{ "node-1", "node" },
		{ "x2k9p", "x2k9p" },
		{ "-1", "-1" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char name[NODE_NAME_BYTES];

		snprintf(name, sizeof(name), "%s", cases[i][0]);
		workload_of_pod(name, "node-1");
		CHECK_STR(name, cases[i][1]);
	}
}

TEST(the_runs_of_a_task_share_its_name)
{
	static const char *const cases[][2] = {
		{ "shop_web.3.k2j4h5g6f7d8s9a0q1w2e3r4t", "shop_web" },
		{ "logs.m1n2b3v4c5x6z7l8k9j0h1g2f.k2j4h5g6f7d8s9a0q1w2e3r4t", "logs" },
		{ "ecs-shop-7-web-c2b9e8f0a1d3f4e5b601", "ecs-shop-7-web" },
		{ "redis-" UID, "redis" },
		{ UID, UID },
		{ "php8.2-fpm", "php8.2-fpm" },
		{ "shop-web-1", "shop-web-1" },
		{ "", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char name[NODE_NAME_BYTES];

		snprintf(name, sizeof(name), "%s", cases[i][0]);
		workload_of_task(name);
		CHECK_STR(name, cases[i][1]);
	}
}

TEST(a_container_is_found_by_a_log_whose_name_was_cut)
{
	const struct cgroup_facts facts = cgroup_path_parse(POD "/" ID);
	struct node node with_cleanup(node_free) = { .root = unit_tmpdir() };
	struct node_names names;

	unit_write_text(unit_format("var/log/containers/%0220d_shop_app-%.21s.log", 1, ID), "");
	unit_write_text(unit_format("var/log/containers/%0220d_shop_bad-%.21s.log", 2, OUTER_ID),
			"");
	unit_write_text(unit_format("var/log/containers/%0239d_shop_bad-%.2s.log", 3, ID), "");
	CHECK_OK(node_find_names(&node, &facts, &names));
	CHECK_STR(names.container, "app");
	CHECK_STR(names.pod, unit_format("%0220d", 1));
}

TEST(kernel_threads_are_one_service_and_the_users_labels_win)
{
	struct profile *profile auto_profile = made_cpu(100);
	struct labeller labeller = { "here",
				     unit_tmpdir(),
				     { &(struct label){ LABEL_HOST, "there" }, 1, 1 } };
	static const char *const services[] = { "kernel", "kernel", "exiting", "shop/web" };

	unit_write_text("var/log/pods/shop_web-1_" UID "/0.log", "");
	made_add(profile, "process=kworker/0:1,cgroup=/", "ret_from_fork_asm_[k]", 1);
	made_add(profile, "process=kworker/3:1", "ret_from_fork_asm_[k]", 1); /* on cgroup v1 */
	made_add(profile, "process=exiting,cgroup=/", "do_syscall_64_[k]", 1);
	made_add(profile, "process=pause,cgroup=" POD "/" ID, "main", 1);
	FOR_EACH_ALLOC_FAILURE {
		int ret = labeller_apply(&labeller, &profile, NULL);

		CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
	}
	REQUIRE_EQ(profile->samples.len, ARRAY_SIZE(services));
	for (size_t i = 0; i < ARRAY_SIZE(services); i++) {
		CHECK_STR(profile_label(profile, profile->samples.items[i].labels, LABEL_SERVICE),
			  services[i]);
		CHECK_STR(profile_label(profile, profile->samples.items[i].labels, LABEL_HOST),
			  "there");
	}
	CHECK_STR(profile_label(profile, vec_last(&profile->samples)->labels, LABEL_POD), "web-1");
	CHECK_STR(profile_label(profile, vec_last(&profile->samples)->labels, LABEL_WORKLOAD),
		  "web");
	CHECK_STR(profile_string(profile, profile->meta.host), "there");
}

TEST(the_heap_is_trimmed_only_after_it_has_grown)
{
	const size_t bytes = 4 * OWN_MEMORY_SLACK_BYTES;
	uint64_t trimmed_bytes = 0;
	void *block;

	CHECK(own_memory_trim(&trimmed_bytes));
	CHECK(!own_memory_trim(&trimmed_bytes));
	block = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	REQUIRE(block != MAP_FAILED);
	CHECK(own_memory_trim(&trimmed_bytes));
	CHECK_LE(bytes, trimmed_bytes);
	munmap(block, bytes);
}

TEST(only_loopback_addresses_count_as_loopback)
{
	static const char *const near[] = { "7070", "localhost:1", "127.1.2.3:0", "[::1]:65535" };
	static const char *const far[] = { ":7070", "0.0.0.0:1", "[::]:1", "192.0.2.1:1" };
	static const char *const bad[] = { "", "65536", "::1:1", "[]:1", "local:1", "127.0.0.1" };
	struct listen_address address;

	for (size_t i = 0; i < ARRAY_SIZE(near); i++) {
		CHECK_MSG(listen_address_parse(near[i], &address) && address.is_loopback, "%zu", i);
		CHECK_MSG(listen_address_parse(far[i], &address) && !address.is_loopback, "%zu", i);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		CHECK_MSG(!listen_address_parse(bad[i], &address), "%s", bad[i]);
}

TEST(backoff_doubles_up_to_two_minutes_with_jitter)
{
	uint64_t full_ns = 250 * NS_PER_MS;

	for (unsigned int failures = 1; failures < 100; failures++) {
		uint64_t wait_ns = pusher_backoff_ns(failures, unit_random());

		CHECK_EQ(pusher_backoff_ns(failures, 0), full_ns);
		CHECK(wait_ns > full_ns / 2 && wait_ns < full_ns);
		full_ns = MIN(2 * full_ns, 120 * NS_PER_SEC);
	}
}
