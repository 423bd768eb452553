/* embed ARGUMENT...: runs Perl from libperl. The program gets its own copy of Perl's thread key. */
#if __has_include(<perl.h>)
#include <EXTERN.h>
#include <perl.h>

int main(int argc, char **argv, char **env)
{
	PerlInterpreter *my_perl;
	pthread_key_t other;

	/* Perl's key must not be 0, which the library's unused copy of it holds. */
	pthread_key_create(&other, NULL);
	PERL_SYS_INIT3(&argc, &argv, &env);
	my_perl = perl_alloc();
	perl_construct(my_perl);
	if (perl_parse(my_perl, NULL, argc, argv, NULL) || perl_run(my_perl))
		return 1;
	call_pv("Cart::total", G_DISCARD | G_NOARGS);
	return pthread_getspecific(PL_thr_key) != my_perl;
}
#endif
