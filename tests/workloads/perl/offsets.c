/* Compares kprof's offsets with the headers of the Perl that this is built against. */
#include "runtime/perl/versions.h"

#if __has_include(<perl.h>)
#include <EXTERN.h>
#include <perl.h>

static int checked;

static void check(const char *name, size_t ours, size_t theirs)
{
	if (ours != theirs)
		printf("%s is %zu, not %zu\n", name, theirs, ours);
	checked++;
}

#define SAME(ours, theirs) check(#theirs, ours, theirs)
#define AT(ours, type, member) SAME(ours, offsetof(type, member))

static void check_values(void)
{
	AT(PERL_AT_SV_FLAGS, SV, sv_flags);
	AT(PERL_AT_SV_ARRAY, SV, sv_u);
	SAME(PERL_TYPE_GLOB, SVt_PVGV);
	SAME(PERL_TYPE_HASH, SVt_PVHV);
	SAME(PERL_TYPE_CODE, SVt_PVCV);
	SAME(PERL_TYPE_FORMAT, SVt_PVFM);
	AT(PERL_AT_GLOB_NAME, XPVGV, xiv_u);
	AT(PERL_AT_GLOB_STASH, XPVGV, xnv_u);
	AT(PERL_AT_KEY_LENGTH, HEK, hek_len);
	AT(PERL_AT_KEY_TEXT, HEK, hek_key);
	SAME(PERL_HASH_HAS_AUX, SVf_OOK);
	AT(PERL_AT_HASH_MAX, XPVHV, xhv_max);
	AT(PERL_AT_AUX_NAME_COUNT, struct xpvhv_aux, xhv_name_count);
	AT(PERL_AT_CODE_STASH, XPVCV, xcv_stash);
	AT(PERL_AT_CODE_START, XPVCV, xcv_start_u);
	AT(PERL_AT_CODE_GLOB, XPVCV, xcv_gv_u);
	AT(PERL_AT_CODE_FILE, XPVCV, xcv_file);
	AT(PERL_AT_CODE_FLAGS, XPVCV, xcv_flags);
	AT(PERL_AT_CODE_DEPTH, XPVCV, xcv_depth);
	SAME(PERL_CODE_IS_ANONYMOUS, CVf_ANON);
	SAME(PERL_CODE_HAS_KEY, CVf_NAMED);
	SAME(PERL_CODE_IS_LEXICAL, CVf_LEXICAL);
}

static void check_contexts(void)
{
	AT(PERL_AT_INFO_CONTEXTS, PERL_SI, si_cxstack);
	AT(PERL_AT_INFO_PREVIOUS, PERL_SI, si_prev);
	AT(PERL_AT_INFO_TOP, PERL_SI, si_cxix);
	AT(PERL_AT_INFO_TOP_CALL, PERL_SI, si_cxsubix);
	AT(PERL_AT_INFO_TYPE, PERL_SI, si_type);
	SAME(PERL_INFO_SORT, PERLSI_SORT);
	SAME(PERL_INFO_MULTICALL, PERLSI_MULTICALL);
	AT(PERL_AT_CONTEXT_CALLER_COP, PERL_CONTEXT, blk_oldcop);
	AT(PERL_AT_CONTEXT_RETURN_OP, PERL_CONTEXT, blk_sub.retop);
	AT(PERL_AT_CONTEXT_PREVIOUS_CALL, PERL_CONTEXT, blk_sub.old_cxsubix);
	AT(PERL_AT_CONTEXT_REQUIRED_NAME, PERL_CONTEXT, blk_eval.old_namesv);
	AT(PERL_AT_CONTEXT_CODE, PERL_CONTEXT, blk_sub.cv);
	SAME(PERL_CONTEXT_BYTES, sizeof(PERL_CONTEXT));
	SAME(PERL_CONTEXT_SUB, CXt_SUB);
	SAME(PERL_CONTEXT_FORMAT, CXt_FORMAT);
	SAME(PERL_CONTEXT_EVAL, CXt_EVAL);
	SAME(PERL_SUB_IS_MULTICALL, CXp_MULTICALL);
	SAME(PERL_SUB_IS_FAKE, CXp_SUB_RE_FAKE);
	SAME(PERL_EVAL_IS_BLOCK, CXp_TRYBLOCK);
}

int main(void)
{
	const struct perl_layout *layout = perl_layout_find(PERL_VERSION);

	check_values();
	check_contexts();
	AT(PERL_AT_COP_LINE, COP, cop_line);
	AT(PERL_AT_COP_FILE, COP, cop_file);
	AT(layout->interpreter_cop, PerlInterpreter, Icurcop);
	AT(layout->interpreter_cop + 8, PerlInterpreter, Icurstack);
	AT(layout->interpreter_cop + 16, PerlInterpreter, Icurstackinfo);
	SAME(layout->statement_op, OP_NEXTSTATE);
	SAME(layout->statement_op + 1, OP_DBSTATE);
#if PERL_VERSION >= 36
	AT(layout->hash_aux, struct xpvhv_with_aux, xhv_aux);
#else
	SAME(layout->hash_aux, 0);
#endif
	printf("%d checked\n", checked);
	return 0;
}
#endif
