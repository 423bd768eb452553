#include "base/io/sudo.h"

#include "base/text/parse.h"

static uint32_t sudo_id(const char *variable)
{
	const char *text = getenv(variable);
	uint64_t id;

	return !geteuid() && text && parse_dec(text, &id) && id < SUDO_NO_ID ? (uint32_t)id
									     : SUDO_NO_ID;
}

uid_t sudo_uid(void)
{
	return sudo_id("SUDO_UID");
}

gid_t sudo_gid(void)
{
	return sudo_id("SUDO_GID");
}

bool sudo_has_user(void)
{
	return sudo_uid() && sudo_uid() != SUDO_NO_ID;
}

bool sudo_trusts(uid_t owner)
{
	return !owner || owner == geteuid() || owner == sudo_uid();
}
