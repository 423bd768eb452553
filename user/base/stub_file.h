/*
 * The file of a frame that a runtime names, and that is its own generated code, not a function. A
 * runtime's reader gives it, and --no-runtime goes by it.
 */
#pragma once

#define FRAME_FILE_STUB "stub"
