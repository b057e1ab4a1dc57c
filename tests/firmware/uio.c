/* Linked with --wrap, this gives an ordinary file the behaviour of a UIO device. It tells its
   parent of each start and each wait, in a line of output, and reads a letter in answer. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "model.h"

ssize_t __real_read(int file, void *data, size_t bytes);
ssize_t __real_write(int file, const void *data, size_t bytes);
enum accel_status __real_accel_start_with(const struct accel_bus *, const struct accel_job *,
                                          const struct accel_hooks *);

static bool is_unmasked;

static bool ask(const char *line) {
    puts(line);
    fflush(stdout);
    return getchar() == 'y';
}

enum accel_status __wrap_accel_start_with(const struct accel_bus *bus, const struct accel_job *job,
                                          const struct accel_hooks *hooks) {
    const enum accel_status status = __real_accel_start_with(bus, job, hooks);
    ask("start");
    return status;
}

/* The device takes and gives a word. The files of sysfs have longer texts. */
ssize_t __wrap_write(int file, const void *data, size_t bytes) {
    if (bytes != 4) return __real_write(file, data, bytes);
    is_unmasked = *(const uint32_t *)data;
    return 4;
}

ssize_t __wrap_read(int file, void *data, size_t bytes) {
    return bytes == 4 ? 4 : __real_read(file, data, bytes);
}

int __wrap_poll(struct pollfd *files, nfds_t count, int ms) {
    if (count != 1 || files->events != POLLIN || ms <= 0 || !is_unmasked) abort();
    is_unmasked = false;
    return ask("wait");
}
