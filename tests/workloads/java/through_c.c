/* The native method of Parked.java, which calls back into Java. It builds without a JDK. */

/* The JNI's table of functions, whose order its specification fixes. */
typedef const struct jni_functions *jni_env;
struct jni_functions {
	void *first[113];
	void *(*get_static_method_id)(jni_env *, void *class, const char *name, const char *type);
	void *next[15];
	int (*call_static_int_method)(jni_env *, void *class, void *method, ...);
};

static __attribute__((noinline)) int call_back(jni_env *env, void *class, int n)
{
	void *method = (*env)->get_static_method_id(env, class, "fromC", "(I)I");

	return (*env)->call_static_int_method(env, class, method, n) + 1;
}

int Java_Parked_throughC(jni_env *env, void *class, int n);

int Java_Parked_throughC(jni_env *env, void *class, int n)
{
	return call_back(env, class, n) + 1;
}
