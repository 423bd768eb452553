#include <sys/socket.h>

#include "serve/access.h"
#include "serve/peer.h"
#include "unit.h"

/* Connects `client` to a listener of the test's own on loopback, and returns the server's end. */
static int connect_to_self(int client)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	auto_close int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	REQUIRE(listener >= 0 && client >= 0);
	REQUIRE(!bind(listener, &address, size) && !listen(listener, 1) &&
		!getsockname(listener, &address, &size) && !connect(client, &address, size));
	return accept(listener, NULL, NULL);
}

/* The kernel lists a closed socket as root's. */
TEST(a_client_that_has_closed_its_socket_is_nobody_and_is_refused)
{
	struct access_rules rules = { .store_fd = -1, .is_loopback = true };
	auto_close int client = socket(AF_INET, SOCK_STREAM, 0), server = connect_to_self(client);
	struct request request = { .client_fd = server };
	struct error err = { 0 };
	uid_t user;

	REQUIRE(!shutdown(client, SHUT_WR));
	CHECK(peer_find_user(server, &user) && user == geteuid());
	CHECK_OK(access_check(&rules, ACCESS_PROFILES, &request, NULL));
	close_fd(&client);
	CHECK(!peer_find_user(server, &user));
	CHECK_ERR(access_check(&rules, ACCESS_PROFILES, &request, &err), -EPERM);
	CHECK_CONTAINS(err.text, "cannot tell which user");
	CHECK_OK(access_check(&rules, ACCESS_FIGURES, &request, NULL));
}

TEST(beyond_loopback_only_the_token_counts)
{
	struct access_rules rules = { .token = "sesame", .store_fd = -1 };
	auto_close int client = socket(AF_INET, SOCK_STREAM, 0), server = connect_to_self(client);
	struct request request = { .client_fd = server };

	CHECK_ERR(access_check(&rules, ACCESS_PROFILES, &request, NULL), -EACCES);
	CHECK_ERR(access_check(&rules, ACCESS_FIGURES, &request, NULL), -EACCES);
	CHECK_OK(access_check(&rules, ACCESS_PUBLIC, &request, NULL));
	request.token = "sesame";
	CHECK_OK(access_check(&rules, ACCESS_PROFILES, &request, NULL));
}
