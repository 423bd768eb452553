#include <fcntl.h>

#include "base/file.h"
#include "base/filemap.h"
#include "base/outfile.h"
#include "unit.h"

TEST(no_link_leads_out_of_a_root_and_no_fifo_is_opened)
{
	const char *outside = unit_write_text("secret", "outside");
	auto_buf struct buf text = { 0 };
	auto_close int root = -1, fd = -1;

	unit_write_text("root/secret", "inside");
	root = open(unit_path("root"), O_PATH);
	REQUIRE(!symlink(outside, unit_path("root/absolute")) &&
		!symlink("../secret", unit_path("root/up")) &&
		!mkfifo(unit_path("root/fifo"), 0600));
	CHECK_ERR(file_open_in_root(root, "/absolute", true, NULL), -ENOENT);
	CHECK_ERR(file_open_in_root(root, "/up", false, NULL), -ELOOP);
	CHECK_ERR(file_open_in_root(root, "/fifo", true, NULL), -ENOTSUP);
	fd = file_open_in_root(root, "/up", true, NULL);
	CHECK_OK(file_read_fd(fd, 100, &text));
	CHECK_STR(buf_str(&text), "inside");
	CHECK_ERR(file_read(AT_FDCWD, outside, 3, &text), -EFBIG);
}

TEST(a_mapped_file_that_shrinks_reads_as_zeros)
{
	const char *path = unit_write_text("file", unit_format("%0200000d", 0));
	struct filemap map with_cleanup(filemap_close) = { 0 };
	auto_close int fd = open(path, O_RDWR);

	REQUIRE_OK(filemap_open(&map, fd, 200000));
	REQUIRE(!ftruncate(fd, 10));
	CHECK_EQ(((volatile char *)map.data)[150000], 0);
	CHECK(filemap_shrank(&map));
}

TEST(an_output_appears_only_when_committed_and_replaces_a_link)
{
	const char *victim = unit_write_text("victim", "precious"), *path = unit_path("out");
	struct outfile file = OUTFILE_INIT;

	REQUIRE_OK(outfile_open(&file, AT_FDCWD, path, 0600));
	CHECK_OK(file_write_all(file.fd, "half", 4));
	outfile_close(&file);
	CHECK(access(path, F_OK));
	REQUIRE(!symlink(victim, path));
	CHECK_OK(outfile_save(AT_FDCWD, path, 0600, "whole", 5, true));
	CHECK_STR(unit_read_file(path, NULL), "whole");
	CHECK_STR(unit_read_file(victim, NULL), "precious");
}
