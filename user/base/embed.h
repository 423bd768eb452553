/* A file of the source tree, built into the program. */
#pragma once

#define EMBED_BY(name, directive)                                                                  \
	__asm__(".pushsection .rodata." #name ", \"a\", %progbits\n"                               \
		".global " #name ", " #name "_end\n"                                               \
		".hidden " #name ", " #name "_end\n" #name ":\n" directive "\n" #name "_end:\n"    \
		".byte 0\n"                                                                        \
		".popsection");                                                                    \
	extern const char name[], name##_end[]

/*
 * Defines `const char name[]`, the file's bytes and a NUL, and `name_end`, where that NUL stands.
 * The path is from the top of the tree, and lies in or below the folder of the file that embeds it.
 */
#define EMBED_FILE(name, path) EMBED_BY(name, ".incbin \"" path "\"")

/* The same for a BPF object's build for old kernels. Where there is none, it has no bytes. */
#ifdef __x86_64__
#define EMBED_OLD_BPF(name, path) EMBED_FILE(name, "old/" path)
#else
#define EMBED_OLD_BPF(name, path) EMBED_BY(name, "")
#endif
