#include "symbols/demangle/demangle_guard.h"

#include <ctype.h>

#include "base/text/text.h"

/* libiberty takes 64 bytes of stack for each pair of a template and a reference to a parameter. */
#define TEMPLATE_PAIRS_MAX 16384
/*
 * In a conversion operator libiberty parses what follows a template parameter twice, so each nested
 * level doubles the time.
 */
#define AMBIGUITIES_MAX 8
#define TREE_NODES_MAX 16384

/* Takes one from `budget` for each node visited. A shared node counts each time it is reached. */
/* NOLINTNEXTLINE(misc-no-recursion): the name's length bounds it */
static bool tree_fits(const struct demangle_component *node, const struct demangle_component *nodes,
		      size_t node_count, size_t *budget)
{
	/* Only some kinds of node have pointers where a branch has its children. */
	if ((uintptr_t)node - (uintptr_t)nodes >= node_count * sizeof(*nodes))
		return true;
	if (!--*budget)
		return false;
	switch (node->type) {
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_FIXED_TYPE:
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
	case DEMANGLE_COMPONENT_CHARACTER:
	case DEMANGLE_COMPONENT_NUMBER:
	case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
		return true;
	case DEMANGLE_COMPONENT_CTOR:
	case DEMANGLE_COMPONENT_DTOR:
	case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
		return tree_fits(node->u.s_ctor.name, nodes, node_count, budget);
	case DEMANGLE_COMPONENT_LAMBDA:
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		return tree_fits(node->u.s_unary_num.sub, nodes, node_count, budget);
	default:
		return tree_fits(node->u.s_binary.left, nodes, node_count, budget) &&
		       tree_fits(node->u.s_binary.right, nodes, node_count, budget);
	}
}

/* To expand a pack, libiberty searches all of its pattern before it prints any of it. */
static bool packs_are_small(const char *name)
{
	auto_free void *nodes = NULL;
	const struct demangle_component *root =
		cplus_demangle_v3_components(name, CXX_OPTIONS, &nodes);
	size_t budget = TREE_NODES_MAX;

	return root && tree_fits(root, nodes, 2 * strlen(name), &budget);
}

bool demangle_cxx_is_safe(const char *name)
{
	size_t templates = 0, references = 0, ambiguities = 0;
	bool has_pack = false, has_conversion = false;

	for (const char *c = name; *c; c++) {
		templates += *c == 'I';
		references += (*c == 'R' || *c == 'O') && (c[1] == 'T' || c[1] == 'S');
		has_pack |=
			(*c == 'D' && c[1] == 'p') || (*c == 's' && c[1] && strchr("pPZ", c[1]));
		has_conversion |= *c == 'c' && c[1] == 'v';
		ambiguities += has_conversion && *c == 'T' &&
			       starts_with(c + 1 + strspn(c + 1, "0123456789"), "_I");
	}
	return templates * references <= TEMPLATE_PAIRS_MAX && ambiguities <= AMBIGUITIES_MAX &&
	       (!has_pack || packs_are_small(name));
}

/* libiberty counts through the lifetimes of a binder, "G<base 62>_", however many it claims. */
bool demangle_rust_is_safe(const char *name)
{
	for (const char *c = name + 1; *c; c++) {
		size_t digits = 0;

		if (*c != 'G' || (c[-1] != 'F' && c[-1] != 'D'))
			continue;
		while (isalnum((unsigned char)c[1 + digits]))
			digits++;
		if (digits > 2 && c[1 + digits] == '_')
			return false;
	}
	return true;
}
