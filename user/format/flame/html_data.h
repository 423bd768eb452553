/* The JSON from which the report page draws itself. page/data.js describes it. */
#pragma once

#include "base/container/buf.h"
#include "format/flame/html.h"

struct html_content {
	const struct view *view;	    /* root first; a diff's `both` */
	const struct diff *diff;	    /* or NULL */
	const struct html_form *form;	    /* or NULL */
	const struct view_options *opening; /* what the user asked to see */
};

/* It is safe inside a script element. 0 or -ENOMEM. */
int html_data_add(struct buf *json, const struct html_content *content);
