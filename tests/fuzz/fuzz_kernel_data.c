/* Binary data about the kernel: its symbol table in the cache, BTF, the side band, /proc/kcore. */
#include <xxhash.h>

#include "capture/bpf/btf_excerpt.h"
#include "capture/perf/sideband.h"
#include "fuzz.h"
#include "symbols/kernel/kcore.h"
#include "symbols/kernel/table.h"

#define TABLE_CHECKSUM_OFF 8
#define TABLE_SUMMED_OFF 16
#define RING_BYTES 8192

/* Its checksum is made right, so that the other checks decide. */
static void read_table(const uint8_t *data, size_t size)
{
	struct ksym_table *table with_cleanup(ksym_table_freep) = NULL;
	struct ksym_table *slice with_cleanup(ksym_table_freep) = NULL;
	auto_close int fd = fuzz_fd(data, size);

	if (size > TABLE_SUMMED_OFF) {
		uint64_t checksum = XXH3_64bits(data + TABLE_SUMMED_OFF, size - TABLE_SUMMED_OFF);

		FUZZ_CHECK(pwrite(fd, &checksum, sizeof(checksum), TABLE_CHECKSUM_OFF) > 0);
	}
	if (ksym_table_map(fd, &table))
		return;
	for (uint32_t i = 0; i < table->parts.count; i++) {
		uint32_t found = ksym_table_find(table, table->parts.starts[i]);

		FUZZ_CHECK(found == (table->parts.entries[i].size_bytes ? i : KSYM_NONE));
		ksym_table_find_name(table, ksym_table_name(table, i), 0);
		FUZZ_CHECK(ksym_table_module_named(table, ksym_table_module(table, i)->name));
	}
	FUZZ_CHECK(!ksym_table_slice(table, ksym_table_module(table, 0), &slice));
}

static void read_btf(const uint8_t *data, size_t size)
{
	auto_buf struct buf excerpt = { 0 };
	struct btf_query query = { "task", BTF_KIND_TYPEDEF, 0 };
	static struct btf *wanted;

	if (!wanted)
		FUZZ_CHECK(btf__add_struct(wanted = btf__new_empty(), "task", 0) > 0);
	if (!btf_excerpt(cursor_over(data, size), wanted, &(btf_query_vec){ &query, 1, 1 },
			 &excerpt))
		FUZZ_CHECK(excerpt.len > sizeof(struct btf_header));
}

/* Each part is a record, whose size is made right and a multiple of 8, as perf's always is. */
static void fill_ring(struct perf_event_mmap_page *control, char *ring, struct cursor input)
{
	while (cursor_left(&input)) {
		const struct cursor part = fuzz_next_part(&input);
		const uint64_t start = control->data_head;
		const uint16_t bytes = (uint16_t)ALIGN_DOWN(MIN(part.size, RING_BYTES), 8);

		if (!bytes || start + bytes - control->data_tail > RING_BYTES)
			continue;
		for (size_t i = 0; i < bytes; i++)
			ring[control->data_head++ % RING_BYTES] = (char)part.data[i];
		memcpy(ring + start % RING_BYTES + offsetof(struct perf_event_header, size), &bytes,
		       sizeof(bytes));
	}
}

static void read_sideband(const uint8_t *data, size_t size)
{
	struct sideband sideband with_cleanup(sideband_free) = { 0 };
	const uint64_t start = RING_BYTES - size % 16 * 8; /* so that records wrap around */
	static struct {
		struct perf_event_mmap_page control;
		char data[RING_BYTES];
	} buffer;
	uint64_t time_ns = 0;

	buffer.control = (struct perf_event_mmap_page){ .data_head = start,
							.data_tail = start,
							.data_offset = sizeof(buffer.control),
							.data_size = RING_BYTES };
	fill_ring(&buffer.control, buffer.data, cursor_over(data, size));
	sideband_read(&sideband, &(struct side_ring){ .control = &buffer.control });
	for (struct side_event *event; (event = sideband_take(&sideband, UINT64_MAX));) {
		FUZZ_CHECK(event->time_ns >= time_ns && strlen(event->name) < size);
		time_ns = event->time_ns;
		free(event);
	}
}

static void read_kcore(const uint8_t *data, size_t size)
{
	uint16_t machine;
	char code[16];

	kcore_read(fuzz_file("kcore", cursor_over(data, size)), 0x1010, code, sizeof(code),
		   &machine);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_parser_fn *const parsers[] = { read_table, read_btf, read_sideband, read_kcore };

	fuzz_one_of(parsers, ARRAY_SIZE(parsers), data, size);
	return 0;
}
