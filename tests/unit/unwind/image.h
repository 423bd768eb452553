/* Small ELF files without section headers, built in memory: code, FDEs and a Go table. */
#pragma once

#include "base/container/buf.h"
#include "object/object.h"

/* File offsets and addresses are the same. The entry point is the start of the code. */
#define IMAGE_CODE_VADDR 0x1000
#define IMAGE_CODE_BYTES 0x2000
#define IMAGE_DATA_VADDR (IMAGE_CODE_VADDR + IMAGE_CODE_BYTES)

/* A string literal as its bytes and their number. */
#define BYTES(literal) (literal), sizeof(literal) - 1

struct image {
	uint16_t machine;
	unsigned char code[IMAGE_CODE_BYTES];
	struct buf data; /* read-only, at IMAGE_DATA_VADDR */
	struct buf writable;
};

void image_add_code(struct image *image, uint64_t elf_vaddr, const void *code, size_t size);

/* The first call adds the CIE that GCC writes for the machine. */
void image_add_fde(struct image *image, uint64_t start, uint32_t code_bytes, const void *program,
		   size_t size);

struct image_go_function {
	const char *name;
	uint32_t code_bytes;
	uint8_t flags;
	uint8_t frame_bytes; /* from its second instruction on */
	uint8_t more_bytes;  /* added to that for its last 8 bytes of code */
};

enum image_go_release {
	IMAGE_GO_1_15,
	IMAGE_GO_1_16,
	IMAGE_GO_1_18,
	IMAGE_GO_1_20,
	IMAGE_GO_1_26,
};

/* Functions follow each other from `text_vaddr`. The Nth is all on line N + 10 of "x.go". */
void image_add_go(struct image *image, enum image_go_release release, uint64_t text_vaddr,
		  const struct image_go_function *functions, size_t count);

/* Both free what the image held. The object's file is NAME in the test's directory. */
struct elf_file *image_open(struct image *image);
struct object *image_save(struct image *image, const char *name);
