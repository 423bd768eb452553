/*
 * Stands in for a Perl without threads, which no package has. It lays out one call of Cart::total
 * with Perl's own headers, as they are for such a build, and spins in a loop of Perl's name.
 */
#if __has_include(<perl.h>)
#include <config.h>
#undef USE_ITHREADS
#undef USE_THREADS
#undef MULTIPLICITY
#undef USE_REENTRANT_API
#include <EXTERN.h>
#include <perl.h>

#include "../spin.h"

const U8 PL_revision = PERL_REVISION, PL_version = PERL_VERSION, PL_subversion = PERL_SUBVERSION;
const char PL_bincompat_options[] = " USE_PERLIO";
PERL_SI *PL_curstackinfo;
COP *PL_curcop;

static HEK *new_key(const char *text)
{
	HEK *key = calloc(1, sizeof(*key) + strlen(text));

	HEK_LEN(key) = (I32)strlen(text);
	memcpy(HEK_KEY(key), text, strlen(text));
	return key;
}

static void *new_value(U32 flags)
{
	SV *value = calloc(1, sizeof(*value));

	SvANY(value) = calloc(1, 256);
	SvFLAGS(value) = flags;
	return value;
}

static GV *new_glob(const char *name)
{
	GV *glob = new_value(SVt_PVGV | SVpgv_GP);

	GvNAME_HEK(glob) = new_key(name);
	return glob;
}

NOINLINE int Perl_runops_standard(void)
{
	SPIN(0.1);
	return 0;
}

NOINLINE int perl_run(PerlInterpreter *interpreter)
{
	return Perl_runops_standard() != 0;
}

int main(void)
{
	static COP caller = { .cop_line = 3 }, callee = { .cop_line = 12 };
	static PERL_CONTEXT context;
	static PERL_SI info = { .si_cxstack = &context, .si_type = PERLSI_MAIN };
	HV *stash = new_value(SVt_PVHV | SVf_OOK);
	CV *code = new_value(SVt_PVCV);
	XPVCV *body = SvANY(code);

	HvAUX(stash)->xhv_name_u.xhvnameu_name = new_key("Cart");
	body->xcv_gv_u.xcv_gv = new_glob("total");
	GvSTASH(body->xcv_gv_u.xcv_gv) = stash;
	CopFILEGV(&caller) = new_glob("_<bin/shop.pl");
	CopFILEGV(&callee) = new_glob("_<lib/Cart.pm");
	CvFILE(code) = CopFILE(&callee);
	CvDEPTH(code) = 1;
	context.cx_type = CXt_SUB;
	context.blk_oldcop = &caller;
	context.blk_sub =
		(struct block_sub){ .retop = (OP *)&caller, .old_cxsubix = -1, .cv = code };
	PL_curcop = &callee;
	PL_curstackinfo = &info;
	return perl_run(NULL) != 0;
}
#endif
