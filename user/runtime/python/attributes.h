/*
 * Reads the attributes of an instance of a Python class from a live process, as far as they are its
 * own. They lie in a dictionary or, from 3.11 on, in an array whose keys the class holds. The
 * object may be changing, or may have been freed, so a result is no more than likely.
 */
#pragma once

#include "runtime/python/probe.h"

#define PYTHON_ATTRIBUTES_MAX 64 /* later ones are not seen */

/* Addresses of objects, in the order in which they were first set. */
struct python_attributes {
	struct python_attribute {
		uint64_t key, value; /* the value is 0 if it is not set */
	} items[PYTHON_ATTRIBUTES_MAX];
	size_t count;
};

bool python_attributes_read(const struct runtime_sample *sample, uint64_t object,
			    struct python_attributes *attributes);

/* The value of an attribute with a short ASCII name, or 0. */
uint64_t python_attributes_find(const struct runtime_sample *sample,
				const struct python_attributes *attributes, const char *name);
