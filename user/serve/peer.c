#include "serve/peer.h"

#include <fcntl.h>
#include <netinet/in.h>

#include "base/io/file.h"
#include "base/io/lines.h"
#include "base/text/parse.h"

#define LINE_BYTES_MAX 512
#define ADDRESS_TEXT_BYTES 40

/* The tables are read in pieces, so a socket can be missed while others come and go. */
#define ATTEMPTS 3

/* Columns of the tables, from 0. */
enum {
	COLUMN_LOCAL = 1,
	COLUMN_REMOTE = 2,
	COLUMN_USER = 7,
	COLUMN_INODE = 9,
	COLUMN_COUNT,
};

/* One end of a connection. An IPv4 address is held in its IPv6 form, ::ffff:A.B.C.D. */
struct socket_end {
	uint32_t words[4]; /* in network order */
	uint16_t port;
};

static bool get_end(int fd, __typeof__(getsockname) *get_name, struct socket_end *end)
{
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} address = { .v6 = { 0 } };
	socklen_t size = sizeof(address);

	if (get_name(fd, &address.any, &size))
		return false;
	*end = (struct socket_end){ { 0, 0, htonl(0xffff), address.v4.sin_addr.s_addr },
				    ntohs(address.v4.sin_port) };
	if (address.any.sa_family == AF_INET6)
		memcpy(end->words, &address.v6.sin6_addr, sizeof(end->words));
	return true;
}

/* As the tables print it: each word as this machine reads it, and then the port. */
static void format_end(const struct socket_end *end, bool as_v6, char text[ADDRESS_TEXT_BYTES])
{
	for (size_t i = as_v6 ? 0 : 3; i < ARRAY_SIZE(end->words); i++)
		text += snprintf(text, sizeof("01234567"), "%08X", end->words[i]);
	snprintf(text, sizeof(":0123"), ":%04X", end->port);
}

static bool search_table(bool is_v6, const struct socket_end *client,
			 const struct socket_end *server, uint64_t *user)
{
	auto_close int fd = open(is_v6 ? "/proc/net/tcp6" : "/proc/net/tcp", O_RDONLY | O_CLOEXEC);
	struct line_reader reader with_cleanup(line_reader_free) =
		line_reader_over(fd, LINE_BYTES_MAX);
	char local[ADDRESS_TEXT_BYTES], remote[ADDRESS_TEXT_BYTES], *line;

	format_end(client, is_v6, local);
	format_end(server, is_v6, remote);
	while (fd >= 0 && line_reader_next(&reader, &line, NULL) > 0) {
		char *columns[COLUMN_COUNT], *rest = NULL;

		for (size_t i = 0; i < COLUMN_COUNT; i++)
			columns[i] = strtok_r(i ? NULL : line, " ", &rest);
		/* A socket that was closed has no inode, and is listed as root's. */
		if (columns[COLUMN_INODE] && strcmp(columns[COLUMN_INODE], "0") != 0 &&
		    !strcmp(columns[COLUMN_LOCAL], local) &&
		    !strcmp(columns[COLUMN_REMOTE], remote))
			return parse_dec(columns[COLUMN_USER], user);
	}
	return false;
}

/* In a user namespace, all the users from outside it are listed under one number. */
static bool may_be_unmapped(uint64_t user)
{
	auto_close int fd = open("/proc/self/uid_map", O_RDONLY | O_CLOEXEC);
	uint64_t overflow_user = 65534;
	char text[128] = "";

	if (fd < 0 && errno == ENOENT)
		return false; /* the kernel has no user namespaces */
	if (fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 && strstr(text, " 4294967295"))
		return false;
	if (!file_read_text(AT_FDCWD, "/proc/sys/kernel/overflowuid", text, sizeof(text)))
		parse_dec(text, &overflow_user);
	return user == overflow_user;
}

bool peer_find_user(int fd, uid_t *user)
{
	struct socket_end client, server;
	uint64_t found;

	if (!get_end(fd, getpeername, &client) || !get_end(fd, getsockname, &server))
		return false;
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		bool is_v4 =
			!client.words[0] && !client.words[1] && client.words[2] == htonl(0xffff);

		/* An IPv6 socket can connect to an IPv4 address, too. */
		if ((is_v4 && search_table(false, &client, &server, &found)) ||
		    search_table(true, &client, &server, &found)) {
			*user = (uid_t)found;
			return !may_be_unmapped(found);
		}
	}
	return false;
}
