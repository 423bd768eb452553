#include "store/fake_server.h"

#include "store/backend/http_client.h"

static const struct buf *next_body;
static size_t bodies_left;

void fake_server_answer(const struct buf *bodies, size_t count)
{
	next_body = bodies;
	bodies_left = count;
}

__typeof__(http_post) __wrap_http_post;

int __wrap_http_post(struct http_client *client UNUSED, const struct http_request *request UNUSED,
		     struct http_answer *answer, struct error *err UNUSED)
{
	if (!bodies_left)
		return -ECONNREFUSED;
	bodies_left--;
	answer->status = 200;
	buf_add(&answer->body, next_body->data, next_body->len);
	next_body++;
	return buf_status(&answer->body);
}
