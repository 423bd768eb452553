#include "capture/uprobe/attacher.h"

#include <poll.h>

#include "base/container/hashmap.h"
#include "base/io/file.h"
#include "base/log.h"
#include "proc/inspect.h"

#define PLAIN_FILES_MAX 65536 /* with no site and no note, that are remembered as such */

/* The sites of one link. */
struct batch {
	int program_fd;
	bool is_trampoline;
	VEC(uint64_t) file_offs, cookies; /* the cookies lack their PID */
};

/* What the sources want of a file, in any process. */
struct wish {
	VEC(struct batch) batches;
	struct probing_note note;
	bool throws, forbids_exceptions;
};

/* A wish in one process. */
struct attachment {
	struct object *object; /* a reference */
	const struct wish *wish;
	VEC(int) links; /* one for each batch, or -1; empty once the file is refused */
	bool is_mapped, was_mapped, was_attached;
};

struct covered {
	int pid_fd;
	bool is_given_up, was_late;
	VEC(struct attachment) attachments;
};

struct attacher {
	struct attacher_setup setup;
	struct system system;
	struct object_store *store;
	struct finder *finder;
	struct hashmap wishes; /* by the object's ID: a struct wish *, or NULL for a plain file */
	struct hashmap processes; /* by PID: struct covered */
	size_t probed_count, link_count;
	uint32_t next_meter;
};
DEFINE_CLEANUP(struct attacher *, attacher_free);

struct attacher *attacher_new(const struct attacher_setup *setup)
{
	struct attacher *made with_cleanup(attacher_freep) = malloc(sizeof(*made));

	if (!made)
		return NULL;
	*made = (struct attacher){ .setup = *setup,
				   .system = system_live(setup->proc_fd),
				   .wishes = HASHMAP_INIT(uint64_t, struct wish *),
				   .processes = HASHMAP_INIT(uint32_t, struct covered) };
	made->store = object_store_new(&made->system);
	return made->store && !finder_new(setup->symbols, &made->finder) ? take_ptr(made) : NULL;
}

static void wish_free(struct wish *wish)
{
	if (!wish)
		return;
	vec_for_each(batch, &wish->batches) {
		vec_free(&batch->file_offs);
		vec_free(&batch->cookies);
	}
	vec_free(&wish->batches);
	free(wish);
}
DEFINE_CLEANUP(struct wish *, wish_free);

static void close_link(struct attacher *attacher, struct closer *closer, int *link)
{
	attacher->link_count -= *link >= 0;
	closer_add(closer, link);
}

static void close_links(struct attacher *attacher, struct attachment *attachment)
{
	vec_for_each(link, &attachment->links)
		close_link(attacher, attacher->setup.closer, link);
	vec_free(&attachment->links);
}

static void detach(struct attacher *attacher, struct covered *process)
{
	vec_for_each(attachment, &process->attachments) {
		close_links(attacher, attachment);
		object_unref(attachment->object);
	}
	vec_free(&process->attachments);
	attacher->probed_count -= !process->is_given_up;
	process->is_given_up = true;
}

void attacher_free(struct attacher *attacher)
{
	if (!attacher)
		return;
	hashmap_for_each(struct covered, process, &attacher->processes) {
		detach(attacher, process);
		close_fd(&process->pid_fd);
	}
	hashmap_for_each(struct wish *, wish, &attacher->wishes)
		wish_free(*wish);
	hashmap_free(&attacher->processes);
	hashmap_free(&attacher->wishes);
	object_store_freep(&attacher->store);
	finder_freep(&attacher->finder);
	free(attacher);
}

static void note_refusal(const struct attacher *attacher, const char *subject)
{
	attacher->setup.note(attacher->setup.ctx, CAUSE_PROBE_REFUSED, subject);
}

static void note_failure(const struct attacher *attacher, const struct object *object, int code)
{
	char subject[CAUSE_SUBJECT_BYTES];

	snprintf(subject, sizeof(subject), "%.24s (%s)", path_base(object->path), strerror(-code));
	note_refusal(attacher, subject);
}

static int add_site(struct attacher *attacher, struct wish *wish, const struct uprobe_site *site)
{
	const union uprobe_cookie cookie = { .value = site->value,
					     .meter = attacher->next_meter++ % UPROBE_METERS,
					     .trap = site->trap };
	const struct batch fresh = { .program_fd = attacher->setup.program_fd(attacher->setup.ctx,
									      site->program),
				     .is_trampoline = site->trap == UPROBE_TRAP_TRAMPOLINE };
	struct batch *batch = NULL;

	vec_for_each(known, &wish->batches) {
		if (attacher->setup.links_hold_many && known->program_fd == fresh.program_fd &&
		    known->is_trampoline == fresh.is_trampoline)
			batch = known;
	}
	if (!batch && vec_push(&wish->batches, fresh))
		return -ENOMEM;
	batch = batch ?: vec_last(&wish->batches);
	return vec_push(&batch->file_offs, site->file_off)
		       ?: vec_push(&batch->cookies, cookie.word);
}

static int make_wish(struct attacher *attacher, struct object *object, struct wish **wish)
{
	struct wish *made with_cleanup(wish_freep) = calloc(1, sizeof(*made));
	struct uprobe_file *file = NULL;
	int ret = made ? uprobe_file_open(object, attacher->finder, &file) : -ENOMEM;

	if (ret)
		return ret == -ENOEXEC && object->fd >= 0 ? 0 : ret;
	ret = attacher->setup.offer(attacher->setup.ctx, file);
	vec_for_each(site, &file->sites)
		ret = ret ?: add_site(attacher, made, site);
	made->note = file->note;
	made->throws = file->throws;
	made->forbids_exceptions = file->forbids_exceptions;
	if (file->sites.len)
		log_debug("%zu uprobes in %s", file->sites.len, object->path);
	attacher->setup.release(attacher->setup.ctx, file);
	if (!ret && (made->batches.len || made->note.cause || made->throws))
		*wish = take_ptr(made);
	return ret;
}

static bool is_plain(const void *id UNUSED, void *wish, void *ctx UNUSED)
{
	return !*(struct wish **)wish;
}

static const struct wish *wish_for(struct attacher *attacher, struct object *object)
{
	struct wish **known = hashmap_get(&attacher->wishes, &object->id), *wish = NULL;
	int ret;

	if (known || object->fd < 0)
		return known ? *known : NULL;
	ret = make_wish(attacher, object, &wish);
	if (ret)
		note_failure(attacher, object, ret);
	if (attacher->wishes.len >= PLAIN_FILES_MAX)
		hashmap_remove_if(&attacher->wishes, is_plain, NULL);
	known = hashmap_put(&attacher->wishes, &object->id, NULL);
	if (known)
		return *known = wish;
	wish_free(wish);
	return NULL;
}

/* An object is new after a touch, but a second probe there would count each call twice. */
static bool is_same_file(const struct object *a, const struct object *b)
{
	struct stat x, y;

	return a->id == b->id ||
	       (a->member_off == b->member_off && !fstat(a->fd, &x) && !fstat(b->fd, &y) &&
		x.st_dev == y.st_dev && x.st_ino == y.st_ino);
}

static struct attachment *add_file(struct attacher *attacher, struct covered *process,
				   struct object *object)
{
	struct attachment made = { .wish = wish_for(attacher, object) };

	if (!made.wish)
		return NULL;
	vec_for_each(attachment, &process->attachments) {
		if (is_same_file(attachment->object, object))
			return attachment;
	}
	if (vec_reserve(&process->attachments, 1) ||
	    vec_resize(&made.links, made.wish->batches.len)) {
		note_failure(attacher, object, -ENOMEM);
		return NULL;
	}
	vec_for_each(link, &made.links)
		*link = -1;
	made.object = object_ref(object);
	(void)vec_push(&process->attachments, made);
	return vec_last(&process->attachments);
}

static bool may_throw_through_trampoline(const struct covered *process)
{
	bool throws = false, forbids = false;

	vec_for_each(attachment, &process->attachments) {
		throws |= attachment->is_mapped && attachment->wish->throws;
		forbids |= attachment->wish->forbids_exceptions;
	}
	return throws && forbids;
}

static void read_mappings(struct attacher *attacher, struct covered *process, uint32_t pid)
{
	struct process *reading with_cleanup(process_freep) = process_new(pid, 1);
	const int ret = reading ? process_inspect(attacher->store, reading) : -ENOMEM;

	if (ret == -EACCES || ret == -ENOMEM)
		note_refusal(attacher, "a process whose mappings could not be read");
	if (ret)
		return;
	vec_for_each(attachment, &process->attachments)
		attachment->is_mapped = false;
	address_space_for_each(mapping, &reading->mappings, 0) {
		struct attachment *attachment =
			mapping->object ? add_file(attacher, process, mapping->object) : NULL;

		if (!attachment)
			continue;
		if (!attachment->was_mapped && attachment->wish->note.cause)
			attacher->setup.note(attacher->setup.ctx, attachment->wish->note.cause,
					     attachment->wish->note.subject);
		attachment->is_mapped = attachment->was_mapped = true;
	}
	if (may_throw_through_trampoline(process))
		attacher_give_up(attacher, pid, "a return that an exception could pass");
}

static bool has_ended(const struct covered *process)
{
	return poll(&(struct pollfd){ .fd = process->pid_fd, .events = POLLIN }, 1, 0) > 0;
}

static bool drop_if_ended(const void *pid UNUSED, void *value, void *attacher)
{
	struct covered *process = value;

	if (!has_ended(process))
		return false;
	detach(attacher, process);
	close_fd(&process->pid_fd);
	return true;
}

static struct covered *add_process(struct attacher *attacher, uint32_t pid)
{
	auto_close int fd = attacher->system.watch_process(&attacher->system, pid);
	struct covered *process;

	if (attacher->probed_count >= ATTACHER_PROCESSES_MAX)
		hashmap_remove_if(&attacher->processes, drop_if_ended, attacher);
	process = fd < 0 ? NULL : hashmap_put(&attacher->processes, &pid, NULL);
	if (!process)
		return NULL;
	process->pid_fd = take_fd(fd);
	process->is_given_up = attacher->probed_count >= ATTACHER_PROCESSES_MAX;
	attacher->probed_count += !process->is_given_up;
	if (process->is_given_up)
		note_refusal(attacher, "processes past the first 256");
	return process;
}

bool attacher_has(const struct attacher *attacher, uint32_t pid)
{
	return hashmap_get(&attacher->processes, &pid);
}

void attacher_add(struct attacher *attacher, uint32_t pid, bool is_held)
{
	struct covered *process = hashmap_get(&attacher->processes, &pid);

	if (process && drop_if_ended(NULL, process, attacher)) {
		hashmap_remove(&attacher->processes, &pid);
		process = NULL;
	}
	if (!process) {
		process = add_process(attacher, pid);
		vec_for_each(object, &attacher->setup.forecast->objects) {
			if (process && !process->is_given_up && object_is_unchanged(*object))
				add_file(attacher, process, *object);
		}
	}
	if (process && !process->is_given_up && !is_held)
		read_mappings(attacher, process, pid);
}

static uint32_t pid_of(const struct attacher *attacher, const struct covered *process)
{
	return *(const uint32_t *)hashmap_key(&attacher->processes, process);
}

void attacher_reread(struct attacher *attacher)
{
	hashmap_for_each(struct covered, process, &attacher->processes) {
		if (!process->is_given_up)
			read_mappings(attacher, process, pid_of(attacher, process));
	}
}

static int open_link(struct attacher *attacher, const struct attachment *attachment,
		     const struct batch *batch, uint32_t pid)
{
	const struct attacher_setup *setup = &attacher->setup;
	auto_free uint64_t *cookies = calloc(batch->cookies.len, sizeof(*cookies));
	int fd;

	if (!cookies)
		return -ENOMEM;
	if (!setup->links_hold_many &&
	    attacher->link_count + closer_count(setup->closer) >= ATTACHER_EVENTS_MAX)
		return -EMLINK;
	for (size_t i = 0; i < batch->cookies.len; i++)
		cookies[i] = batch->cookies.items[i] | (union uprobe_cookie){ .pid = pid }.word;
	fd = uprobe_link_open(&(struct uprobe_link_spec){ .program_fd = batch->program_fd,
							  .file_fd = attachment->object->fd,
							  .pid = pid,
							  .holds_many = setup->links_hold_many,
							  .is_trampoline = batch->is_trampoline,
							  .file_offs = batch->file_offs.items,
							  .cookies = cookies,
							  .count = batch->cookies.len });
	attacher->link_count += fd >= 0;
	return fd;
}

/* Returns whether these are its first links. */
static bool attach_file(struct attacher *attacher, struct attachment *attachment, uint32_t pid)
{
	bool is_first = false;

	for (size_t i = 0; i < attachment->links.len; i++) {
		int *link = &attachment->links.items[i];

		if (*link >= 0)
			continue;
		*link = open_link(attacher, attachment, &attachment->wish->batches.items[i], pid);
		is_first = !attachment->was_attached;
		if (*link >= 0)
			continue;
		if (*link != -ESRCH) {
			note_failure(attacher, attachment->object, *link);
			attacher->setup.lose_sight(attacher->setup.ctx, pid);
		}
		close_links(attacher, attachment);
	}
	attachment->was_attached = true;
	return is_first;
}

void attacher_attach(struct attacher *attacher, uint32_t pid, bool is_late)
{
	struct covered *process = hashmap_get(&attacher->processes, &pid);

	if (!process)
		return;
	vec_for_each(attachment, &process->attachments) {
		if (attach_file(attacher, attachment, pid) && is_late && attachment->is_mapped &&
		    !process->was_late) {
			process->was_late = true;
			attacher->setup.note(attacher->setup.ctx, CAUSE_PROBE_LATE, NULL);
		}
	}
}

void attacher_attach_all(struct attacher *attacher)
{
	hashmap_for_each(struct covered, process, &attacher->processes)
		attacher_attach(attacher, pid_of(attacher, process), false);
}

static bool has_hot_site(const struct batch *batch, const bool is_hot[UPROBE_METERS])
{
	vec_for_each(cookie, &batch->cookies) {
		if (is_hot[(union uprobe_cookie){ .word = *cookie }.meter])
			return true;
	}
	return false;
}

void attacher_cool(struct attacher *attacher, const bool is_hot[UPROBE_METERS])
{
	hashmap_for_each(struct covered, process, &attacher->processes) {
		vec_for_each(attachment, &process->attachments) {
			for (size_t i = 0; i < attachment->links.len; i++) {
				if (has_hot_site(&attachment->wish->batches.items[i], is_hot))
					close_link(attacher, attacher->setup.cooling_closer,
						   &attachment->links.items[i]);
			}
		}
	}
}

void attacher_give_up(struct attacher *attacher, uint32_t pid, const char *reason)
{
	struct covered *process = hashmap_get(&attacher->processes, &pid);

	if (!process || process->is_given_up)
		return;
	attacher->setup.lose_sight(attacher->setup.ctx, pid);
	note_refusal(attacher, reason);
	detach(attacher, process);
}

/* The old offsets would put breakpoints in the middle of the new file's instructions. */
static void drop_rewritten(struct attacher *attacher, struct covered *process)
{
	for (size_t i = process->attachments.len; i--;) {
		struct attachment *attachment = &process->attachments.items[i];

		if (attachment->is_mapped || object_is_unchanged(attachment->object))
			continue;
		close_links(attacher, attachment);
		object_unref(attachment->object);
		vec_remove(&process->attachments, i, 1);
	}
}

void attacher_tend(struct attacher *attacher)
{
	hashmap_remove_if(&attacher->processes, drop_if_ended, attacher);
	hashmap_for_each(struct covered, process, &attacher->processes)
		drop_rewritten(attacher, process);
	object_store_check_mounts(attacher->store);
	object_store_trim(attacher->store, monotonic_ns());
}
