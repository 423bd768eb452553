/*
 * shop SERVICE RELEASE: one service of a small shop, which answers requests for ten minutes. Each
 * pays the same for TLS. In release 1.5, checkout's match_coupon() takes twelve times as long.
 */
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../spin.h"

#define REQUESTS 15000
#define PAUSE_US 40000

#define LEAF(name, ms)                                                                             \
	static NOINLINE void name(void)                                                            \
	{                                                                                          \
		SPIN((ms) / 1e3);                                                                  \
	}

#define CALLER(name, ...)                                                                          \
	static NOINLINE void name(void)                                                            \
	{                                                                                          \
		__VA_ARGS__;                                                                       \
	}

static bool has_regression;

LEAF(aes_gcm_open, 0.3)
LEAF(aes_gcm_seal, 0.4)
LEAF(parse_headers, 0.3)
LEAF(parse_json, 0.5)
LEAF(write_json, 0.4)
LEAF(decode_rows, 0.6)
LEAF(look_up_tax, 0.5)
LEAF(match_coupon, has_regression ? 6 : 0.5)
LEAF(intersect_postings, 1.5)
LEAF(score_documents, 1)
LEAF(resize_image, 1)

CALLER(tls_read, aes_gcm_open())
CALLER(tls_write, aes_gcm_seal())
CALLER(read_request, tls_read(), parse_headers(), parse_json())
CALLER(send_response, write_json(), tls_write())
CALLER(load_cart, decode_rows())
CALLER(apply_discounts, match_coupon())
CALLER(price_cart, apply_discounts(), look_up_tax())
CALLER(handle_checkout, load_cart(), price_cart())
CALLER(run_query, intersect_postings(), score_documents())
CALLER(handle_search, run_query())
CALLER(handle_product, decode_rows(), resize_image())

static NOINLINE void serve_request(const char *service)
{
	read_request();
	if (!strcmp(service, "checkout"))
		handle_checkout();
	else if (!strcmp(service, "search"))
		handle_search();
	else
		handle_product();
	send_response();
}

NOINLINE int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	has_regression = !strcmp(argv[2], "1.5");
	prctl(PR_SET_NAME, argv[1]);
	say_ready();
	for (int request = 0; request < REQUESTS; request++) {
		serve_request(argv[1]);
		usleep(PAUSE_US);
	}
	return 0;
}
