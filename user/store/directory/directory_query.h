/*
 * Answers questions from a store directory, which its agent may be writing to meanwhile. A file's
 * name tells when it starts, so only the recordings in a query's range are opened, one at a time.
 */
#pragma once

#include "store/question.h"

int directory_answer(const char *path, const struct question *question, struct error *err);
