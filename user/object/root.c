#include "object/root.h"

#include "base/cleanup.h"

struct root *root_new(int fd, bool is_foreign)
{
	struct root *root = malloc(sizeof(*root));

	if (!root) {
		close(fd);
		return NULL;
	}
	*root = (struct root){ .fd = fd, .is_foreign = is_foreign, .refs = 1 };
	return root;
}

struct root *root_ref(struct root *root)
{
	if (root)
		root->refs++;
	return root;
}

void root_unref(struct root *root)
{
	if (!root || --root->refs)
		return;
	close(root->fd);
	free(root);
}
