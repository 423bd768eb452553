#include "profile/made.h"
#include "profile/view/select.h"
#include "profile/view/unnamed.h"
#include "unit.h"

/* A frame is "FILE!function", "FILE!" without a name, "function@file" if managed, or a mark. */
static uint32_t add_frame(struct profile *profile, char *text)
{
	char *first = strsep(&text, strchr(text, '!') ? "!" : "@");
	const bool is_native = text && strchr(first, '/');
	struct profile_location location = { .kind = text ? FRAME_INTERP : FRAME_MARK };
	struct profile_mapping mapping = { 0 };
	struct profile_line line = { 0 };
	uint32_t id = 0;

	if (is_native) {
		REQUIRE_OK(profile_add_string(profile, first, &mapping.path));
		REQUIRE_OK(profile_add_mapping(profile, &mapping, &location.mapping));
		location.kind = strcmp(first, "/kernel") ? FRAME_USER : FRAME_KERNEL;
		location.cause = *text ? CAUSE_NONE : CAUSE_STRIPPED;
	}
	REQUIRE_OK(profile_add_function(profile, is_native ? (*text ? text : "[stripped]") : first,
					"", is_native ? "" : text, &line.function));
	REQUIRE_OK(profile_add_lines(profile, &line, 1, &location.lines));
	REQUIRE_OK(profile_add_location(profile, &location, &id));
	return id;
}

static void add(struct profile *profile, const char *thread, const char *frames)
{
	struct profile_sample sample = { .count = 1, .weight = 1 };
	char *rest = (char *)unit_format("%s", frames);
	struct profile_label label;
	uint32_t stack[32], first = ARRAY_SIZE(stack);

	while (rest)
		stack[--first] = add_frame(profile, strsep(&rest, ";"));
	REQUIRE_OK(profile_add_stack(profile, stack + first, ARRAY_SIZE(stack) - first,
				     &sample.stack));
	REQUIRE_OK(profile_add_string(profile, LABEL_THREAD, &label.key));
	REQUIRE_OK(profile_add_string(profile, thread, &label.value));
	REQUIRE_OK(profile_add_labels(profile, &label, 1, &sample.labels));
	REQUIRE_OK(profile_add_sample(profile, &sample));
}

/* A view and a filtered copy, which pprof is written from, must agree. */
static const char *without_runtime(const struct profile *profile, const char *focus)
{
	const struct view_options options = { .no_runtime = true, .focus = focus };
	const char *shown = made_write(profile, "folded", &options);
	struct profile *copy auto_profile = NULL;

	REQUIRE_OK(profile_select(profile, &options, &copy, NULL));
	CHECK_STR(made_write(copy, "folded", NULL), shown);
	return shown;
}

#define PYTHON_START "/python3.11!_start;/libc.so.6!__libc_start_main;/python3.11!;"

TEST(a_runtimes_time_goes_to_the_function_that_it_served)
{
	struct profile *profile auto_profile = made_cpu(99);

	add(profile, "",
	    PYTHON_START "main@a.py;/python3.11!;load@a.py;/python3.11!PyDict_SetItem");
	add(profile, "", PYTHON_START "main@a.py;load@a.py;/x/lib-dynload/_json.so!");
	add(profile, "",
	    PYTHON_START "main@a.py;/python3.11!;/libz.so!;/libc.so.6!memcpy;/kernel!fault");
	add(profile, "", PYTHON_START "/python3.11!Py_Initialize;/libc.so.6!open");
	add(profile, "", "[truncated];/python3.11!;load@a.py");
	CHECK_STR(without_runtime(profile, NULL), "[runtime];open 1\n"
						  "[truncated];load (a.py) 1\n"
						  "main (a.py);[stripped];memcpy;fault_[k] 1\n"
						  "main (a.py);load (a.py) 2\n");
	CHECK_STR(without_runtime(profile, "PyDict"), "main (a.py);load (a.py) 1\n");

	unnamed_recount(profile);
	CHECK_EQ(profile->health.frames, 10);
	CHECK_EQ(profile->health.causes[CAUSE_STRIPPED], 1);
	CHECK_EQ(unnamed_samples(profile, CAUSE_STRIPPED, &(struct view_options){ 0 }), 1);
}

TEST(start_up_stays_hidden_while_a_runtime_exits)
{
	struct profile *profile auto_profile = made_cpu(99);

	add(profile, "", PYTHON_START "main@a.py");
	add(profile, "", "/python3.11!_start;/libc.so.6!__libc_start_main");
	add(profile, "",
	    "/python3.11!_start;/libc.so.6!__libc_start_main;/libc.so.6!__libc_start_call_main;"
	    "/libc.so.6!exit");
	add(profile, "", "/cat!_start;/libc.so.6!__libc_start_main;/libc.so.6!exit");
	CHECK_STR(without_runtime(profile, NULL), "[runtime] 1\n"
						  "[runtime];exit 1\n"
						  "_start;__libc_start_main;exit 1\n"
						  "main (a.py) 1\n");
}

TEST(a_lock_of_python_stays_to_name_its_wait)
{
	struct profile *profile auto_profile = made_cpu(99);

	add(profile, "",
	    PYTHON_START "work@</x/a.py>;/python3.11!;/python3.11!PyThread_acquire_lock_timed;"
			 "/libc.so.6!__new_sem_wait_slow64");
	CHECK_STR(without_runtime(profile, NULL),
		  "work (<a.py>);PyThread_acquire_lock_timed;__new_sem_wait_slow64 1\n");
}

TEST(a_file_that_several_processes_map_is_listed_once_with_all_its_samples)
{
	struct profile *profile auto_profile = made_cpu(99);
	const struct profile_mapping *files[3];

	add(profile, "", "/app!main;/lone.so!");
	add(profile, "", "/app!main;/first.so!");
	add(profile, "", "/app!main;/second.so!");
	profile->mappings.items[3].path = profile->mappings.items[2].path;
	REQUIRE(unnamed_files(profile, CAUSE_STRIPPED, files, ARRAY_SIZE(files)) == 2);
	CHECK_STR(profile_string(profile, files[0]->path), "/first.so");
}

TEST(a_program_that_embeds_a_runtime_keeps_its_own_frames)
{
	struct profile *profile auto_profile = made_cpu(99);

	add(profile, "", "/libc.so.6!clone;/game!tick;/libpython3.12.so!PyObject_Call;think@ai.py");
	add(profile, "", "/libc.so.6!clone;/game!tick;/game!draw");
	CHECK_STR(without_runtime(profile, NULL),
		  "clone;tick;draw 1\nclone;tick;think (ai.py) 1\n");
}

TEST(a_runtime_that_was_not_read_keeps_all_its_frames)
{
	struct profile *profile auto_profile = made_cpu(99);

	add(profile, "", PYTHON_START "main@a.py");
	add(profile, "", "/python2.7!main;/python2.7!PyEval_EvalFrameEx");
	CHECK_STR(without_runtime(profile, NULL), "main (a.py) 1\nmain;PyEval_EvalFrameEx 1\n");
}

#define THREAD_START "/libc.so.6!clone3;/libc.so.6!start_thread;"

TEST(collection_and_compilation_are_told_by_function_file_or_thread)
{
	struct profile *profile auto_profile = made_cpu(99);

	add(profile, "main",
	    THREAD_START "/libjli.so!JavaMain;/libjvm.so!;call_stub@stub;A.run@A.java");
	add(profile, "GC Thread#0", THREAD_START "/libjvm.so!;/libc.so.6!memset;/kernel!fault");
	add(profile, "C2 CompilerThre", THREAD_START "/libjvm.so!;/libjvm.so!");
	add(profile, "ParGC Thread#1", THREAD_START "/libjvm.so!;/kernel!fault");
	add(profile, "VM Periodic Tas", THREAD_START "/libjvm.so!");
	add(profile, "",
	    "/libcoreclr.so!;B.Run@B.dll;/libcoreclr.so!;/libclrjit.so!;/libcoreclr.so!");
	add(profile, "",
	    PYTHON_START "f@a.py;/python3.11!gc_collect_main;/python3.11!;__del__@a.py");
	CHECK_STR(without_runtime(profile, NULL), "A.run (A.java) 1\n"
						  "B.Run (B.dll);[JIT compiler] 1\n"
						  "[GC];fault_[k] 2\n"
						  "[JIT compiler] 1\n"
						  "[runtime] 1\n"
						  "f (a.py);[GC];__del__ (a.py) 1\n");
	CHECK_STR(without_runtime(profile, "^\\[GC"),
		  "[GC];fault_[k] 2\nf (a.py);[GC];__del__ (a.py) 1\n");
}

#define LIBC_START "/libc.so.6!__libc_start_main;"

TEST(a_launcher_and_what_calls_it_are_start_up_if_its_runtime_was_read)
{
	struct profile *profile auto_profile = made_cpu(99);

	add(profile, "", "/java!;" LIBC_START "/libjli.so!JLI_Launch;/libc.so.6!pthread_join");
	CHECK_STR(without_runtime(profile, NULL),
		  "[stripped];__libc_start_main;JLI_Launch;pthread_join 1\n");
	add(profile, "", THREAD_START "/libjli.so!JavaMain;/libjvm.so!;A.run@A.java");
	add(profile, "", "/Shop!;" LIBC_START "/Shop!;/libhostfxr.so!;/libhostpolicy.so!");
	add(profile, "",
	    "/Shop!;" LIBC_START "/Shop!;/libhostfxr.so!;/libcoreclr.so!;B.Main@B.dll;"
	    "/libSystem.Native.so!;/libc.so.6!read");
	CHECK_STR(
		without_runtime(profile, NULL),
		"A.run (A.java) 1\nB.Main (B.dll);read 1\n[runtime] 1\n[runtime];pthread_join 1\n");
	unnamed_recount(profile);
	CHECK_EQ(profile->health.causes[CAUSE_STRIPPED], 0);
}

TEST(a_single_file_holds_its_runtime_and_a_host_that_calls_a_method_does_not)
{
	struct profile *profile auto_profile = made_cpu(99);

	add(profile, "", "/Shop!;" LIBC_START "/Shop!;Program.<Main>$@Shop.dll;/Shop!");
	add(profile, ".NET BGC", THREAD_START "/Shop!");
	add(profile, "",
	    THREAD_START "/Web!;System.Threading.Thread.StartCallback@System.Private.CoreLib.dll");
	add(profile, "", "/game!tick;Ai.Think@Ai.dll");
	CHECK_STR(without_runtime(profile, NULL),
		  "Program.<Main>$ (Shop.dll) 1\n"
		  "System.Threading.Thread.StartCallback (System.Private.CoreLib.dll) 1\n"
		  "[GC] 1\ntick;Ai.Think (Ai.dll) 1\n");
}

TEST(libraries_that_are_linked_into_node_stay)
{
	struct profile *profile auto_profile = made_cpu(99);

	add(profile, "",
	    "/node!_start;/libc.so.6!__libc_start_main;/node!node::Start;/node!uv_run;hash@a.js;"
	    "/node!Builtins_CallApiCallback;/node!node::crypto::Hash::Update;/node!SHA256_Update");
	CHECK_STR(without_runtime(profile, NULL), "hash (a.js);SHA256_Update 1\n");
}

TEST(an_interpreters_frame_whose_function_was_not_named_stays)
{
	struct profile *profile auto_profile = made_cpu(99);

	add(profile, "", "/node!node::Start;/node!Builtins_InterpreterEntryTrampoline;inner@a.js");
	profile->locations.items[1].cause = CAUSE_INTERPRETED;
	CHECK_STR(without_runtime(profile, NULL),
		  "Builtins_InterpreterEntryTrampoline;inner (a.js) 1\n");
}

#define NATIVE_START "/app!_start;/libc.so.6!__libc_start_main;/app!main;"

TEST(a_waiter_and_its_waker_each_lose_their_own_plumbing)
{
	struct profile *profile auto_profile = made_cpu(99);

	add(profile, "",
	    PYTHON_START "get@a.py;/python3.11!;/kernel!futex;[woken by a];" PYTHON_START
			 "put@a.py;/python3.11!");
	add(profile, "", NATIVE_START "/kernel!read;[woken by b];" PYTHON_START "put@a.py");
	add(profile, "", PYTHON_START "get@a.py;[woken by c];" NATIVE_START "/kernel!write");
	add(profile, "", PYTHON_START "get@a.py;[woken by d];" PYTHON_START "/libc.so.6!exit");
	CHECK_STR(without_runtime(profile, NULL),
		  "_start;__libc_start_main;main;read_[k];[woken by b];put (a.py) 1\n"
		  "get (a.py);[woken by c];_start;__libc_start_main;main;write_[k] 1\n"
		  "get (a.py);[woken by d];[runtime];exit 1\n"
		  "get (a.py);futex_[k];[woken by a];put (a.py) 1\n");
}

TEST(a_waiters_managed_frames_do_not_hide_a_waker_whose_runtime_was_not_read)
{
	struct profile *profile auto_profile = made_cpu(99);

	add(profile, "", PYTHON_START "get@a.py;[woken by perl];/perl!Perl_runops_standard");
	CHECK_STR(without_runtime(profile, NULL),
		  "get (a.py);[woken by perl];Perl_runops_standard 1\n");
}
