/*
 * threads [-dNAME=VALUE]... -- THREAD SCRIPT ARG... [-- THREAD SCRIPT ARG...]...
 *
 * Embeds a threaded PHP as a server does: the first thread runs no script, and each of the others
 * serves one request, all at the same time.
 */
#if __has_include(<php.h>)
#include <pthread.h>
#include <sapi/embed/php_embed.h>

#define THREADS_MAX 8

static char settings[4096] = "register_argc_argv=1\nimplicit_flush=1\nmax_execution_time=0\n";

static int start_with_settings(sapi_module_struct *module)
{
	module->ini_entries = settings;
	return php_module_startup(module, NULL);
}

static void *serve(void *request)
{
	char **words = request;
	zend_file_handle script;

	pthread_setname_np(pthread_self(), words[0]);
	ts_resource(0);
	SG(request_info).argv = words + 1;
	while (words[1 + SG(request_info).argc])
		SG(request_info).argc++;
	SG(options) |= SAPI_OPTION_NO_CHDIR;
	if (php_request_startup() == FAILURE)
		abort();
	zend_stream_init_filename(&script, words[1]);
	php_execute_script(&script);
	/* This use has the linker copy executor_globals_offset from the library to the program. */
	if (EG(exit_status))
		abort();
	zend_destroy_file_handle(&script);
	php_request_shutdown(NULL);
	ts_free_thread();
	return NULL;
}

int main(int argc, char **argv)
{
	char **requests[THREADS_MAX];
	pthread_t threads[THREADS_MAX];
	int count = 0;

	for (int i = 1; i < argc; i++) {
		const size_t used = strlen(settings);

		if (!strcmp(argv[i], "--") && count < THREADS_MAX) {
			argv[i] = NULL;
			requests[count++] = argv + i + 1;
		} else if (!count && !strncmp(argv[i], "-d", 2)) {
			snprintf(settings + used, sizeof(settings) - used, "%s\n", argv[i] + 2);
		}
	}
	php_embed_module.name = "cli"; /* opcache serves only a few names */
	php_embed_module.startup = start_with_settings;
	php_embed_module.php_ini_ignore = true;
	if (php_embed_init(0, NULL) == FAILURE)
		return 1;
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, serve, requests[i]);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	php_embed_shutdown();
	return 0;
}
#endif
