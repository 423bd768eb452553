#include "resolve/kernel_copy.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/io/file.h"
#include "base/log.h"
#include "symbols/kernel/kallsyms.h"
#include "symbols/kernel/kcore.h"

#define ITEM_TABLE "kallsyms"
#define ITEM_CODE "kcore"
#define CODE_MAGIC "kpcod1" /* the digit is the version */
#define CODE_MAX_BYTES (512 * MIB)

/* The code follows it, from _stext or the module's base on. */
struct code_header {
	char magic[6];
	uint16_t machine;
};

/* Code past the module's size, such as the core's init code, has been freed and is not copied. */
static size_t code_size(const struct ksym_table *table)
{
	const struct kernel_module *module = table->parts.modules;

	for (uint32_t i = table->parts.count; i--;) {
		uint64_t off = table->parts.starts[i] - module->base;

		if (off < MIN(module->size_bytes, CODE_MAX_BYTES))
			return off + table->parts.entries[i].size_bytes;
	}
	return 0;
}

static int save_code(struct build_cache *cache, const struct ksym_table *table, const char *name,
		     struct error *err)
{
	const struct kernel_module *module = table->parts.modules;
	size_t size = code_size(table);
	auto_free struct code_header *item = malloc(sizeof(*item) + size);
	int ret;

	if (!item)
		return -ENOMEM;
	memcpy(item->magic, CODE_MAGIC, sizeof(item->magic));
	ret = kcore_read(KCORE_PATH, module->base, item + 1, size, &item->machine);
	if (!ret)
		return build_cache_write(cache, &module->build_id, name, ITEM_CODE, item,
					 sizeof(*item) + size, err);
	log_line(kernel_module_is_core(module) ? LOG_LEVEL_INFO : LOG_LEVEL_DEBUG,
		 "%s: symbols only, since its code cannot be read from " KCORE_PATH ": %s", name,
		 strerror(-ret));
	return 0;
}

static int save_module(struct build_cache *cache, const struct ksym_table *whole,
		       const struct kernel_module *module, struct error *err)
{
	struct ksym_table *table with_cleanup(ksym_table_freep) = NULL;
	struct utsname host = { 0 };
	char name[sizeof(module->name) + sizeof(host.release) + 4];
	int ret = ksym_table_slice(whole, module, &table);

	uname(&host);
	snprintf(name, sizeof(name), "[%s] %s", module->name, host.release);
	if (!ret)
		ret = build_cache_write(cache, &module->build_id, name, ITEM_TABLE, table->image,
					table->image_bytes, err);
	return ret ? ret : save_code(cache, table, name, err);
}

static bool is_in_profile(const struct profile *profile, const struct build_id *id)
{
	char text[BUILD_ID_TEXT_BYTES];

	build_id_format(id, text);
	vec_for_each(mapping, &profile->mappings)
		if (!strcmp(profile_string(profile, mapping->build_id), text))
			return true;
	return false;
}

int kernel_copy_save(struct build_cache *cache, const struct symbol_sources *sources,
		     const struct profile *profile, size_t *build_count, struct error *err)
{
	struct ksym_table *whole with_cleanup(ksym_table_freep) = NULL;
	auto_close int root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct kernel_identity identity;
	int ret;

	*build_count = 0;
	kernel_identity_read(root_fd, &identity);
	if (profile && (!identity.build_id.size || !is_in_profile(profile, &identity.build_id)))
		return 0;
	if (sources->kallsyms && !profile)
		return error_set(err, -EINVAL,
				 "--kernel stores the running kernel, and %s has no build ID: pass "
				 "--kallsyms to kprof report instead",
				 sources->kallsyms);
	if (!identity.build_id.size)
		return error_set(err, -ENOENT, "/sys/kernel/notes has no build ID for the kernel");
	ret = kallsyms_read_live(root_fd, &whole, err);
	if (ret == -EPERM && profile) {
		log_warn("the kernel is left out: %s",
			 cause_info(CAUSE_KERNEL_RESTRICTED)->description);
		return 0;
	}
	for (uint32_t i = 0; !ret && i < whole->parts.module_count; i++) {
		const struct kernel_module *module = &whole->parts.modules[i];

		if (!module->build_id.size ||
		    (profile && !is_in_profile(profile, &module->build_id)))
			continue;
		ret = save_module(cache, whole, module, err);
		*build_count += !ret;
		if (ret == -ENODATA)
			ret = 0; /* it has no code */
	}
	return ret;
}

int kernel_copy_read_table(const char *cache_dir, const struct build_id *id,
			   struct ksym_table **table)
{
	struct ksym_table *saved with_cleanup(ksym_table_freep) = NULL;
	auto_close int fd = build_cache_read(cache_dir, id, ITEM_TABLE);
	int ret = fd < 0 ? fd : ksym_table_map(fd, &saved);

	if (ret)
		return ret;
	if (!build_id_equal(&saved->parts.modules[0].build_id, id))
		return -EBADMSG;
	*table = take_ptr(saved);
	return 0;
}

int kernel_copy_read_code(const char *cache_dir, const struct build_id *id, uint64_t module_off,
			  void *data, size_t size, uint16_t *machine)
{
	auto_close int fd = build_cache_read(cache_dir, id, ITEM_CODE);
	struct code_header header;
	int ret = fd < 0 ? fd : file_read_at(fd, &header, sizeof(header), 0);

	if (ret)
		return ret;
	if (memcmp(header.magic, CODE_MAGIC, sizeof(header.magic)) != 0 ||
	    module_off > CODE_MAX_BYTES)
		return -EBADMSG;
	*machine = header.machine;
	return file_read_at(fd, data, size, sizeof(header) + module_off);
}
