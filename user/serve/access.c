#include "serve/access.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#include "base/io/sudo.h"
#include "serve/peer.h"
#include "store/backend/endpoint.h"

#define GROUPS_MAX 4096
#define PASSWD_BYTES_MAX 16384

/* Its time does not depend on how much of the token is right. */
static bool is_token(const char *shown, const char *token)
{
	size_t len = strlen(token), difference = strlen(shown) ^ len;

	for (size_t i = 0; shown[i]; i++)
		difference |= (unsigned char)(shown[i] ^ token[i % len]);
	return !difference;
}

/* A socket has an owner but no groups, so this goes by the system's database of users. */
static bool is_in_group(uid_t user, gid_t group)
{
	struct passwd entry, *found = NULL;
	char strings[PASSWD_BYTES_MAX];
	gid_t groups[GROUPS_MAX];
	int count = GROUPS_MAX;

	if (getpwuid_r(user, &entry, strings, sizeof(strings), &found) || !found)
		return false;
	getgrouplist(found->pw_name, found->pw_gid, groups, &count);
	for (int i = 0; i < MIN(count, GROUPS_MAX); i++)
		if (groups[i] == group)
			return true;
	return false;
}

static bool may_read_store(int store_fd, uid_t user)
{
	const mode_t group_reads = S_IRGRP | S_IXGRP;
	struct stat st;

	return !fstat(store_fd, &st) &&
	       (st.st_uid == user ||
		((st.st_mode & group_reads) == group_reads && is_in_group(user, st.st_gid)));
}

static int refuse(const struct access_rules *rules, const char *reason, struct error *err)
{
	if (rules->token)
		return error_set(err, -EACCES,
				 "%s: show the token, as a bearer token or a password", reason);
	return error_set(err, -EPERM,
			 "%s: ask as root, as the user who started kprof or as a member of the "
			 "store's group, or start kprof with --listen-token-file",
			 reason);
}

static int check_local_user(const struct access_rules *rules, const struct request *request,
			    struct error *err)
{
	char reason[64];
	uid_t user;

	/* A proxy's own user says nothing about its client. */
	if (request->is_forwarded || !peer_find_user(request->client_fd, &user))
		return refuse(rules, "kprof cannot tell which user is asking", err);
	if (sudo_trusts(user) || user == getuid() || may_read_store(rules->store_fd, user))
		return 0;
	snprintf(reason, sizeof(reason), "user %u may not read these profiles", user);
	return refuse(rules, reason, err);
}

int access_check(const struct access_rules *rules, enum access_level level,
		 const struct request *request, struct error *err)
{
	if (level == ACCESS_PUBLIC)
		return 0;
	/* A wrong token is refused whoever shows it, so that a mistake in one comes to light. */
	if (rules->token && request->token)
		return is_token(request->token, rules->token)
			       ? 0
			       : refuse(rules, "that is not the token", err);
	if (!rules->is_loopback)
		return rules->is_open ? 0 : refuse(rules, "this address is not loopback", err);
	/* A web page can point its own domain at 127.0.0.1, and would ask as its reader. */
	if (request->host && !host_is_loopback(request->host))
		return error_set(err, rules->token ? -EACCES : -EPERM,
				 "without a token, the host must be named localhost");
	return rules->is_open || level == ACCESS_FIGURES ? 0
							 : check_local_user(rules, request, err);
}
