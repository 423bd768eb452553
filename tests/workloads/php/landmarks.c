/* The symbols and the header by which kprof knows PHP, for builds that no package has. */
#ifndef VERSION
#define VERSION "8.2.7"
#endif

const char php_header[] = "X-Powered-By: PHP/" VERSION;

#ifdef THREADED
unsigned long executor_globals_offset; /* and no way to a thread's block, as in 7.4 */
#else
char executor_globals[1024];
#endif

void zend_execute(void);
void execute_ex(void);

void zend_execute(void)
{
}

void execute_ex(void)
{
}
