/*
 * Why a sample was lost, a stack cut short or a frame left without a name. Whatever gives up
 * reports one of these, and they are counted in a run's health.
 *
 * A cause is a fact, and its description says only what happened. What to do about it depends on
 * the run, so advice/advice.h chooses that later. A test must provoke each cause.
 */
#pragma once

#include "base/macros.h"

enum cause_effect {
	EFFECT_LOST,	  /* counts samples */
	EFFECT_TRUNCATED, /* counts samples */
	EFFECT_UNNAMED,	  /* counts frames, in every sample that has them */
	EFFECT_NOTE,	  /* counts events that cost none of those by themselves */
};

enum cause {
	CAUSE_NONE,
#define CAUSE(id, name, effect, description) CAUSE_##id,
#include "base/cause.def"
#undef CAUSE
	CAUSE_COUNT,
};

/* A note's subject, with its NUL: the name and version of the runtime that it is about. */
#define CAUSE_SUBJECT_BYTES 60

struct cause_info {
	const char *name; /* in --stats, recordings and metrics, so it never changes */
	enum cause_effect effect;
	const char *description;
};

const struct cause_info *cause_info(enum cause cause);

/* As JSON has it. */
const char *cause_effect_name(enum cause_effect effect);

/* CAUSE_NONE for a name that this version does not know. */
enum cause cause_by_name(const char *name);
