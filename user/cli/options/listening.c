#include "cli/options/listening.h"

#include "store/backend/secret.h"

#define TOKEN_VARIABLE "KPROF_LISTEN_TOKEN"

static const struct option_spec listening_specs[] = {
	{ "listen", 0, "ADDRESS:PORT", "where to serve HTTP; a bare port means loopback",
	  OPTION_TEXT(struct listening_args, address) },
	{ "listen-token-file", 0, "FILE",
	  "a token for other machines, proxies and users who may not read the store; or "
	  "set " TOKEN_VARIABLE,
	  OPTION_FILE(struct listening_args, token_file) },
	{ "listen-without-token", 0, NULL, "serve every user, and beyond loopback too",
	  OPTION_FLAG(struct listening_args, no_token) },
	{ 0 },
};

const struct option_group listening_group = { "Serving", listening_specs };

void listening_free(struct listening *listening)
{
	free(take_ptr(listening->token));
}

int listening_args_get(const struct listening_args *args, struct listening *listening,
		       struct error *err)
{
	int ret;

	if (!listen_address_parse(args->address, &listening->address))
		return usage_error(
			err,
			"--listen %.100s: expected a port, or an address and a port such "
			"as 0.0.0.0:7070 or [::1]:7070",
			args->address);
	ret = secret_load(args->token_file, TOKEN_VARIABLE, &listening->token, err);
	if (ret)
		return ret;
	if (listening->token && args->no_token)
		return usage_error(err, "there is a token, and --listen-without-token: give one");
	if (!listening->token && !args->no_token && !listening->address.is_loopback)
		return usage_error(err,
				   "--listen %s would show the network what runs here: give "
				   "--listen-token-file, " TOKEN_VARIABLE
				   " or --listen-without-token",
				   args->address);
	return 0;
}
