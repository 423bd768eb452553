/*
 * The growable array. `VEC(struct x) list = { 0 };` is empty; read it through `items` and `len`.
 * Growing moves the items. Macros evaluate `vec` more than once.
 */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/macros.h"

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		__typeof__(type) *items;                                                           \
		size_t len, capacity;                                                              \
	}

/* Returns the items with room for len + more, or NULL with nothing changed. */
void *vec_grow(void *items, size_t *capacity, size_t len, size_t more, size_t item_size);

#define vec_item_size(vec) sizeof(__typeof__((vec)->items[0]))

/* Makes room for `more` further items. 0 or -ENOMEM, as for all that follow. */
#define vec_reserve(vec, more)                                                                     \
	({                                                                                         \
		size_t more_ = (more);                                                             \
		void *room_ = (vec)->items;                                                        \
		if (!room_ || more_ > (vec)->capacity - (vec)->len) {                              \
			room_ = vec_grow(room_, &(vec)->capacity, (vec)->len, more_,               \
					 vec_item_size(vec));                                      \
			if (room_)                                                                 \
				(vec)->items = room_;                                              \
		}                                                                                  \
		room_ ? 0 : -ENOMEM;                                                               \
	})

#define vec_push(vec, ...)                                                                         \
	({                                                                                         \
		__typeof__((vec)->items[0]) pushed_ = (__VA_ARGS__);                               \
		int push_ret_ = vec_reserve(vec, 1);                                               \
		if (!push_ret_)                                                                    \
			(vec)->items[(vec)->len++] = pushed_;                                      \
		push_ret_;                                                                         \
	})

/* Replaces `removed` items at `index` with room for `added`, which the caller fills. */
#define vec_splice(vec, index, removed, added)                                                     \
	({                                                                                         \
		size_t at_ = (index), out_ = (removed), in_ = (added);                             \
		int splice_ret_ = vec_reserve(vec, in_ > out_ ? in_ - out_ : 0);                   \
		if (!splice_ret_) {                                                                \
			memmove((vec)->items + at_ + in_, (vec)->items + at_ + out_,               \
				((vec)->len - at_ - out_) * vec_item_size(vec));                   \
			(vec)->len = (vec)->len + in_ - out_;                                      \
		}                                                                                  \
		splice_ret_;                                                                       \
	})

/* Appends `count` items from `source`, which must not point into `vec`. */
#define vec_append(vec, source, count)                                                             \
	({                                                                                         \
		size_t count_ = (count);                                                           \
		int append_ret_ = vec_reserve(vec, count_);                                        \
		if (!append_ret_ && count_) {                                                      \
			memcpy((vec)->items + (vec)->len, (source), count_ * vec_item_size(vec));  \
			(vec)->len += count_;                                                      \
		}                                                                                  \
		append_ret_;                                                                       \
	})

/* Sets the length. New items are zero. */
#define vec_resize(vec, new_len)                                                                   \
	({                                                                                         \
		size_t want_ = (new_len), extra_ = want_ > (vec)->len ? want_ - (vec)->len : 0;    \
		int resize_ret_ = vec_reserve(vec, extra_);                                        \
		if (!resize_ret_) {                                                                \
			memset((vec)->items + (vec)->len, 0, extra_ * vec_item_size(vec));         \
			(vec)->len = want_;                                                        \
		}                                                                                  \
		resize_ret_;                                                                       \
	})

#define vec_remove(vec, index, count) ((void)vec_splice(vec, index, count, 0))
#define vec_last(vec) (&(vec)->items[(vec)->len - 1])

#define vec_sort(vec, compare)                                                                     \
	((vec)->len > 1 ? qsort((vec)->items, (vec)->len, vec_item_size(vec), compare) : (void)0)

/* In a vec sorted by `field`: how many items have a `field` of at most `value`. */
#define vec_upper_bound(vec, field, value)                                                         \
	({                                                                                         \
		size_t low_ = 0, high_ = (vec)->len;                                               \
		while (low_ < high_) {                                                             \
			size_t middle_ = low_ + (high_ - low_) / 2;                                \
			if ((vec)->items[middle_].field <= (value))                                \
				low_ = middle_ + 1;                                                \
			else                                                                       \
				high_ = middle_;                                                   \
		}                                                                                  \
		low_;                                                                              \
	})

/* Declares `item`, a pointer to each item in turn. */
#define vec_for_each(item, vec)                                                                    \
	for (__typeof__((vec)->items[0]) *item = (vec)->items;                                     \
	     (item) && (item) < (vec)->items + (vec)->len; (item)++)

/* Leaves it empty and usable. */
#define vec_free(vec)                                                                              \
	(free((vec)->items), (vec)->items = NULL, (void)((vec)->len = (vec)->capacity = 0))

/* A scope guard: `VEC(int) list auto_vec = { 0 };`. The items are a vec's first member. */
#define auto_vec with_cleanup(cleanup_free)
