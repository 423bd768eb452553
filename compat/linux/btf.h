/* A type's kind has five bits from Linux 5.13 on. With four, a newer kernel's types are misread. */
#include_next <linux/btf.h>

#undef BTF_INFO_KIND
#define BTF_INFO_KIND(info) (((info) >> 24) & 0x1f)
