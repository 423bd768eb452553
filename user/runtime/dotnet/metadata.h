/*
 * A module's metadata (ECMA-335 II.22 and II.24): the tables that name its types and methods.
 *
 * It stays in the process, and a name reads only the few rows and strings that it needs, so an
 * assembly's size costs nothing. No read leaves the metadata's own range.
 */
#pragma once

#include "base/container/buf.h"
#include "runtime/dotnet/image.h"

#define DOTNET_METADATA_SIGNATURE 0x424a5342
#define DOTNET_ROOT_BYTES_MAX 512    /* the version string and the list of streams */
#define DOTNET_STRING_BYTES_MAX 1024 /* a longer one is cut */
#define DOTNET_NESTING_MAX 32
#define DOTNET_UNSORTED_ROWS_MAX 4096 /* of nested types, in an emitted module */
#define DOTNET_TABLES 64

/* Its members are private, but for `id`. */
struct dotnet_metadata {
	uint64_t id[2]; /* the module's MVID, which each build of it has anew */

	const struct process *process;
	struct dotnet_span strings, guids, tables;
	uint64_t sorted_tables;
	uint8_t heap_flags;
	uint32_t row_counts[DOTNET_TABLES];
	uint64_t table_offsets[DOTNET_TABLES];
};

/* All of these give false if the metadata is damaged or cannot be read. */
bool dotnet_metadata_open(const struct process *process, struct dotnet_span span,
			  struct dotnet_metadata *metadata);

/* Appends "Shop.Cart.Total". False too if the method is not that type's. Rows count from 1. */
bool dotnet_metadata_name_method(const struct dotnet_metadata *metadata, uint32_t type_row,
				 uint32_t method_row, struct buf *name);

/* These append "Shop.dll" and "Shop". */
bool dotnet_metadata_name_module(const struct dotnet_metadata *metadata, struct buf *name);
bool dotnet_metadata_name_assembly(const struct dotnet_metadata *metadata, struct buf *name);

/* Appends a string of the process that takes at most `max_bytes`, or its start. */
bool dotnet_read_string(const struct process *process, uint64_t addr, uint64_t max_bytes,
			struct buf *text);
