#include "recorder/count/tally.h"
#include "symbols/fake_kernel.h"
#include "unit.h"

/* The offset that vfs_write's first byte gets as the frame that follows one in `inner`. */
static uint64_t offset_after(const char *inner)
{
	const uint64_t frames[] = { FAKE_MODULE_BASE + 0x44, FAKE_STEXT + 0x200 };
	struct {
		struct sample_record head;
		uint64_t parts[3];
	} sample = { 0 };
	struct kernel_symbols *kernel with_cleanup(kernel_symbols_freep) = NULL;
	struct tally_context context = { 0 };
	struct tally *tally with_cleanup(tally_freep) = NULL;

	sample_add_part(&sample.head, PART_KERNEL_FRAMES, frames, sizeof(frames));
	fake_kernel_boot(inner, 1);
	fake_kernel_load("a", 2, inner);
	context.kernel = kernel = fake_kernel_open();
	tally = tally_new(&context);
	REQUIRE_OK(
		tally_add(tally, &(struct walk){ .sample = &sample.head }, THREAD_RUNNING, 1, 1));
	return vec_last(&tally->profile->locations)->offset;
}

TEST(an_interrupted_kernel_frame_is_not_taken_for_a_return_address)
{
	CHECK_EQ(offset_after("asm_sysvec_apic_timer_interrupt"), 0x200);
	CHECK_EQ(offset_after("asm_exc_page_fault"), 0x200);
	CHECK_EQ(offset_after("el1h_64_irq"), 0x200);
	CHECK_EQ(offset_after("el1h_64_irq_handler"), 0x1ff);
	CHECK_EQ(offset_after("ext4_write"), 0x1ff);
}
