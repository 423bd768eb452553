/* Linux 5.8 put the mount's ID in the first spare field of struct statx. */
#include_next <sys/stat.h>

#ifndef STATX_MNT_ID
#define STATX_MNT_ID 0x1000U
#ifdef _LINUX_STAT_H
#define stx_mnt_id __spare2[0]
#else
#define stx_mnt_id __statx_pad2[0]
#endif
#endif
