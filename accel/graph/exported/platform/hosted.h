/* A platform on an operating system. The Makefile's PLATFORM picks the file that defines it. */
#ifndef ACCEL_HOSTED_H
#define ACCEL_HOSTED_H

#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Fill in a platform with an arena of so many bytes, once in a process. Null, or what went wrong. */
const char *accel_platform_open(struct accel_platform *platform, size_t arena_bytes);

#ifdef __cplusplus
}
#endif

#endif
