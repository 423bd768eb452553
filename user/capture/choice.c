#include "capture/choice.h"

#include "base/log.h"
#include "capture/bpf/capture.h"
#include "capture/host/host.h"
#include "capture/plain/capture.h"

/* Other failures, such as a wrong option or a lack of memory, would meet either capture. */
static bool lacks_bpf(int code, const struct host *host)
{
	return code == -EPROTONOSUPPORT || host_check_bpf(host, NULL);
}

static int open_chosen(const struct capture_method *method UNUSED,
		       const struct capture_request *request, struct capture **capture,
		       struct error *err)
{
	const char *lacking = capture_by_perf_lacks(request->options);
	struct error refusal = { 0 };
	const int code = capture_by_bpf.open(&capture_by_bpf, request, capture, &refusal);
	struct host host;
	int ret;

	if (!code)
		return 0;
	host_read(&host);
	if (!lacks_bpf(code, &host))
		return error_set(err, code, "%s", error_text(&refusal, code));
	if (lacking)
		return error_set(err, code, "%s needs BPF, and %s", lacking,
				 error_text(&refusal, code));
	ret = capture_by_perf.open(&capture_by_perf, request, capture, err);
	/* That a user lacks privileges is no surprise. */
	if (!ret)
		log_line(code == -EPROTONOSUPPORT ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG, "%s",
			 error_text(&refusal, code));
	return ret;
}

const struct capture_method capture_by_choice = { open_chosen };
