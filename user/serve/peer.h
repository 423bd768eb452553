/*
 * Which local user is at the other end of a TCP connection.
 *
 * TCP carries no credentials, but the kernel lists each socket of this network namespace with its
 * owner, in /proc/net/tcp and tcp6. The client's socket is the one whose two addresses are those of
 * the connection, swapped.
 */
#pragma once

#include <sys/types.h>

#include "base/macros.h"

/*
 * Finds the owner of the socket that is connected to `fd`.
 * False if that cannot be told: the client is on another machine or in another network namespace,
 * has closed its socket, or is a user that kprof's user namespace has no number for.
 */
bool peer_find_user(int fd, uid_t *user);
