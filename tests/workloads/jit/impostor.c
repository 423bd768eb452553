/*
 * impostor [LIBJVM]: has room for generated code, and ends on SIGQUIT. It may embed a JVM, or be
 * given the name libjvm.so.
 */
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

static void on_quit(int number)
{
	_exit(number);
}

static int start_jvm(const char *path)
{
	int (*create)(void **, void **, void *) = dlsym(dlopen(path, RTLD_NOW), "JNI_CreateJavaVM");
	int arguments[6] = { 0x10008 }; /* JavaVMInitArgs: a version, and no options */
	void *jvm, *env;

	return create(&jvm, &env, arguments);
}

int main(int argc, char **argv)
{
	if (argc > 1 && start_jvm(argv[1]))
		return 1;
	signal(SIGQUIT, on_quit);
	printf("ready %p\n", mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	fflush(stdout);
	return getchar() != EOF;
}
