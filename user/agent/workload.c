#include "agent/workload.h"

#include "base/text/text.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"

/* Kubernetes makes random suffixes of these, and writes a template's hash in ten of them. */
#define RANDOM_LETTERS "bcdfghjklmnpqrstvwxz2456789"
#define RANDOM_LEN 5
#define HASH_LETTERS "456789bcdf"
#define HASH_LEN_MIN 6
#define HASH_LEN_MAX 10
#define GENERATED_LEN_MAX 63 /* a longer name is cut before its random suffix */

#define CRON_TIME_LEN_MIN 8 /* minutes since 1970 */
#define SWARM_ID_LEN 25
#define UUID_LEN 36

/* Cuts the last part, if it follows `separator` and has from `min` to `max` of `letters`. */
static bool cut_part(char *name, char separator, const char *letters, size_t min, size_t max)
{
	char *last = strrchr(name, separator);
	size_t len = last && last > name ? strlen(last + 1) : 0;

	if (!len || len < min || len > max || strspn(last + 1, letters) != len)
		return false;
	*last = '\0';
	return true;
}

/* The cut may fall anywhere: in the workload's own name, or in the hash after it. */
static bool cut_suffix_of_long_name(char *name)
{
	char *suffix = name + GENERATED_LEN_MAX - RANDOM_LEN;

	if (strlen(name) != GENERATED_LEN_MAX || strspn(suffix, RANDOM_LETTERS) != RANDOM_LEN)
		return false;
	*suffix = '\0';
	if (!cut_part(name, '-', HASH_LETTERS, 1, HASH_LEN_MAX))
		cut_part(name, '-', DIGITS, 1, SIZE_MAX);
	return true;
}

static bool cut_node(char *name, const char *host)
{
	size_t len = strlen(name), host_len = strlen(host);

	if (len < host_len + 2 || name[len - host_len - 1] != '-' || !ends_with(name, host))
		return false;
	name[len - host_len - 1] = '\0';
	return true;
}

/* Words that look like a random suffix. Kubernetes draws each once in 14 million pods. */
static bool ends_in_word(const char *name)
{
	static const char *const words[] = { "-https", "-httpd", "-http2", "-pgsql", "-mssql",
					     "-smtpd", "-smtps", "-snmpd", "-dhcpd", "-sshfs" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (ends_with(name, words[i]))
			return true;
	return false;
}

void workload_of_pod(char *name, const char *host)
{
	if (cut_node(name, host) || ends_in_word(name))
		return;
	if (cut_part(name, '-', RANDOM_LETTERS, RANDOM_LEN, RANDOM_LEN)) {
		if (!cut_part(name, '-', HASH_LETTERS, HASH_LEN_MIN, HASH_LEN_MAX))
			cut_part(name, '-', DIGITS, CRON_TIME_LEN_MIN, SIZE_MAX);
	} else if (!cut_suffix_of_long_name(name)) {
		cut_part(name, '-', DIGITS, 1, SIZE_MAX); /* a StatefulSet's ordinal */
	}
}

static bool cut_uuid(char *name)
{
	size_t len = strlen(name);
	char *uuid = name + len - MIN(len, UUID_LEN);

	if (len < UUID_LEN + 2 || uuid[-1] != '-' || uuid[8] != '-' ||
	    strspn(uuid, HEX_DIGITS "-") != UUID_LEN)
		return false;
	uuid[-1] = '\0';
	return true;
}

void workload_of_task(char *name)
{
	static const char base36[] = DIGITS "abcdefghijklmnopqrstuvwxyz";

	/* Swarm: SERVICE.SLOT.TASK, or SERVICE.NODE.TASK. */
	if (cut_part(name, '.', base36, SWARM_ID_LEN, SWARM_ID_LEN))
		cut_part(name, '.', base36, 1, SWARM_ID_LEN);
	/* Nomad ends in a UUID, and ECS in 20 digits of hex. */
	else if (!cut_uuid(name))
		cut_part(name, '-', HEX_DIGITS, 16, SIZE_MAX);
}
