#include <fcntl.h>
#include <string.h>

#include "base/io/file.h"
#include "base/io/filemap.h"
#include "base/io/outfile.h"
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

TEST(a_file_that_the_kernel_makes_is_not_opened_but_an_empty_one_is)
{
	auto_close int fd = file_open_regular(AT_FDCWD, unit_write_text("empty", ""), NULL);

	CHECK_GE(fd, 0);
	CHECK_ERR(file_open_regular(AT_FDCWD, "/proc/self/status", NULL), -ENOTSUP);
	CHECK_ERR(file_open_regular(AT_FDCWD, "/sys/kernel/notes", NULL), -ENOTSUP);
}

TEST(holes_are_added_up_and_a_file_with_too_many_is_not_mapped)
{
	auto_close int fd = open(unit_write_text("file", "start"), O_RDWR);
	struct filemap map with_cleanup(filemap_close) = { 0 };
	const size_t size = FILEMAP_HOLES_MAX_BYTES + 64 * MIB;

	CHECK_EQ(file_hole_bytes(fd, strlen("start")), 0);
	REQUIRE(pwrite(fd, "middle", 6, (off_t)size / 2) > 0 && !ftruncate(fd, (off_t)size));
	CHECK_NEAR((double)file_hole_bytes(fd, size), (double)size, 8 * MIB);
	CHECK_LT(file_hole_bytes(fd, size), size);
	CHECK_ERR(filemap_open(&map, fd, size), -EFBIG);
}

TEST(a_directory_to_fill_is_made_and_may_be_the_callers_own_link)
{
	auto_close int made = file_open_dir_to_fill(unit_path("a/b/"), 0700), linked = -1;

	REQUIRE(made >= 0 && !symlink("a/b", unit_path("link")));
	linked = file_open_dir_to_fill(unit_path("link"), 0700);
	CHECK_OK(outfile_save(linked, "file", 0600, "x", 1, false));
	CHECK_STR(unit_read_file(unit_path("a/b/file"), NULL), "x");
}
