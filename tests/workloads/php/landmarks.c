/* The symbols and the header by which kprof knows PHP, for builds that no package has. */
#ifndef VERSION
#define VERSION "8.2.7"
#endif

const char php_header[] = "X-Powered-By: PHP/" VERSION;

#ifdef THREADED
int executor_globals_id;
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
