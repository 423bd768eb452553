/*
 * Turns the items of a walk (wire/php_tables.h) into named frames, and says at which of them native
 * code entered PHP. The items are copies of a target's memory, and are not trusted.
 */
#pragma once

#include "runtime/php/probe.h"

/* What native code has done to start a run of frames. */
enum php_entry_kind {
	PHP_ENTERS_USER,     /* it has called execute_ex() */
	PHP_ENTERS_BUILT_IN, /* it has called a built-in function through zend_call_function() */
	PHP_ENTERS_FIBER,    /* it has moved to another native stack. The run is empty */
};

struct php_entry {
	enum php_entry_kind kind;
	size_t frames_end;    /* the run's outermost frame is just before this index */
	uint64_t result_addr; /* often in the native caller's frame */
};

/* Leaf first. */
typedef VEC(struct php_entry) php_entries;

/* Appends to an empty list of frames, and replaces the entries. 0, -EINVAL or -ENOMEM. */
int php_decode(const struct runtime_sample *sample, struct cursor items, struct frame_list *list,
	       php_entries *entries);
