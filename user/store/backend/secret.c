#include "store/backend/secret.h"

#include <fcntl.h>

#include "base/io/file.h"
#include "base/text/text.h"

#define BLANKS " \t\r\n"

static int read_secret_file(const char *path, struct buf *text, struct error *err)
{
	auto_close int fd = file_open_regular(AT_FDCWD, path, NULL);
	int ret = fd < 0 ? fd : file_read_fd(fd, SECRET_BYTES_MAX, text);

	if (ret == -ENOTSUP)
		return error_set(err, ret, "%s is not a regular file, as a secret's must be", path);
	if (ret == -EFBIG)
		return error_set(err, ret, "%s is over the limit for a secret: %d bytes", path,
				 SECRET_BYTES_MAX);
	return ret ? error_sys(err, ret, "cannot read the secret in %s", path) : 0;
}

int secret_load(const char *path, const char *variable, char **secret, struct error *err)
{
	auto_buf struct buf content = { 0 };
	int ret = path ? read_secret_file(path, &content, err) : 0;
	const char *text = path ? buf_str(&content) : (getenv(variable) ?: "");
	size_t len;

	if (ret)
		return ret;
	if (strlen(text) < content.len)
		return error_set(err, -EINVAL, "%s is binary or UTF-16: save it as UTF-8", path);
	if (starts_with(text, BYTE_ORDER_MARK))
		text += strlen(BYTE_ORDER_MARK);
	text += strspn(text, BLANKS);
	for (len = strlen(text); len && strchr(BLANKS, text[len - 1]);)
		len--;
	if ((path && !len) || len > SECRET_BYTES_MAX || !text_is_clean(text, len))
		return error_set(err, -EINVAL, "%s must hold one line of text, of at most %d bytes",
				 path ?: variable, SECRET_BYTES_MAX);
	*secret = len ? strndup(text, len) : NULL;
	return len && !*secret ? -ENOMEM : 0;
}
