/* The symbols by which kprof knows Perl, for builds that no package has. */
#ifndef OPTIONS
#define OPTIONS " MULTIPLICITY USE_ITHREADS"
#endif
#ifndef VERSION
#define VERSION 36
#endif

const unsigned char PL_revision = 5, PL_version = VERSION, PL_subversion = 1;
const char PL_bincompat_options[] = OPTIONS;
unsigned int PL_thr_key;
void *PL_curinterp;

void Perl_runops_standard(void);

void Perl_runops_standard(void)
{
}
