/* Enumerators from Linux 5.13 on. None can be tested for, so these hide those that exist. */
#include_next <linux/bpf.h>

#define BPF_PERF_EVENT 41

#define BPF_FUNC_for_each_map_elem 164
#define BPF_FUNC_snprintf 165
#define BPF_FUNC_get_attach_cookie 174
#define BPF_FUNC_task_pt_regs 175
#define BPF_FUNC_find_vma 180
#define BPF_FUNC_loop 181
#define BPF_FUNC_user_ringbuf_drain 209
