/* The platform of a board with Linux. The core's registers and interrupt are a UIO device, and the
   arena is a buffer of the u-dma-buf driver. These variables of the environment say which:

       ACCEL_UIO          /dev/uio0
       ACCEL_DMA_BUFFER   /dev/udmabuf0
       ACCEL_DMA_SYSFS    /sys/class/u-dma-buf/ and the buffer's name */
#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "hosted.h"

enum { REGISTER_BYTES = 4096, PATH_BYTES = 1024 };
enum { LEAST_CYCLES_PER_MS = 10000, SPARE_MS = 100 };
enum { TO_DEVICE = 1, FROM_DEVICE = 2 }; /* the kernel's enum dma_data_direction */

static struct {
    int uio, for_cpu, for_device;
    volatile uint32_t *registers;
    uint64_t address;
    char sysfs[PATH_BYTES];
} board;

static const char *failure(const char *what, const char *problem) {
    static char message[2 * PATH_BYTES];
    snprintf(message, sizeof message, "%s: %s", what, problem);
    return message;
}

static const char *setting(const char *name, const char *usual) {
    return getenv(name) ? getenv(name) : usual;
}

static int open_attribute(const char *name, int mode) {
    char path[PATH_BYTES + 32];
    snprintf(path, sizeof path, "%s/%s", board.sysfs, name);
    return open(path, mode);
}

static bool read_attribute(const char *name, uint64_t *value) {
    char text[32] = "";
    const int file = open_attribute(name, O_RDONLY);
    if (file < 0) return false;
    const bool has_text = read(file, text, sizeof text - 1) > 0;
    close(file);
    *value = strtoull(text, NULL, 0);
    return has_text;
}

static uint32_t read_register(void *context, uint32_t offset) {
    (void)context;
    return board.registers[offset / sizeof(uint32_t)];
}

static void write_register(void *context, uint32_t offset, uint32_t value) {
    (void)context;
    board.registers[offset / sizeof(uint32_t)] = value;
}

/* The driver takes one number: the offset in its high half, and in its low half the size, a
   multiple of 16, with the direction in bits 2 and 3, and bit 0 set. */
static void synchronize(int attribute, uint32_t address, uint32_t bytes, uint32_t direction) {
    char text[32];
    const int length = snprintf(text, sizeof text, "0x%08" PRIX32 "%08" PRIX32 "\n",
                                (uint32_t)(address - board.address), bytes | direction << 2 | 1);
    if (bytes && write(attribute, text, (size_t)length) != length) {
        perror("error: cannot synchronise the DMA buffer"); /* Results would be silently wrong. */
        exit(2);
    }
}

static void clean(void *context, uint32_t address, uint32_t bytes) {
    (void)context;
    synchronize(board.for_device, address, bytes, TO_DEVICE);
}

static void invalidate(void *context, uint32_t address, uint32_t bytes) {
    (void)context;
    synchronize(board.for_cpu, address, bytes, FROM_DEVICE);
}

static void barrier(void *context) {
    (void)context;
    __sync_synchronize();
}

/* UIO masks the interrupt each time that it comes. It fails if the device has none. */
static bool unmask_interrupt(void) {
    const uint32_t on = 1;
    return write(board.uio, &on, sizeof on) == sizeof on;
}

static bool wait_for_interrupt(void *context, uint64_t cycles) {
    const uint64_t ms = cycles / LEAST_CYCLES_PER_MS + SPARE_MS;
    struct pollfd device = {.fd = board.uio, .events = POLLIN};
    uint32_t count;
    (void)context;
    if (!unmask_interrupt()) return false;
    const int ready = poll(&device, 1, ms < INT_MAX ? (int)ms : INT_MAX);
    if (ready < 0) return errno == EINTR;
    return ready && read(board.uio, &count, sizeof count) == sizeof count;
}

static uint64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

/* The lock keeps a second process from using the same core or buffer. */
static const char *map(const char *path, size_t bytes, int *file, void **memory) {
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if ((*file = open(path, O_RDWR)) < 0) return failure(path, strerror(errno));
    if (fcntl(*file, F_SETLK, &whole) && (errno == EACCES || errno == EAGAIN))
        return failure(path, "another process is using it");
    *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, *file, 0);
    return *memory == MAP_FAILED ? failure(path, strerror(errno)) : NULL;
}

const char *accel_platform_open(struct accel_platform *platform, size_t arena_bytes) {
    const char *const buffer = setting("ACCEL_DMA_BUFFER", "/dev/udmabuf0");
    const char *const slash = strrchr(buffer, '/'), *const sysfs = getenv("ACCEL_DMA_SYSFS");
    const char *problem;
    void *registers = NULL, *arena = NULL;
    uint64_t size;
    int file;

    if (sysfs) snprintf(board.sysfs, PATH_BYTES, "%s", sysfs);
    else snprintf(board.sysfs, PATH_BYTES, "/sys/class/u-dma-buf/%s", slash ? slash + 1 : buffer);
    if (!read_attribute("phys_addr", &board.address) || !read_attribute("size", &size))
        return failure(board.sysfs, "it describes no DMA buffer; is u-dma-buf loaded?");
    if (size < arena_bytes) return failure(buffer, "it is smaller than ACCEL_MODEL_ARENA_BYTES");
    if ((board.for_cpu = open_attribute("sync_for_cpu", O_WRONLY)) < 0 ||
        (board.for_device = open_attribute("sync_for_device", O_WRONLY)) < 0)
        return failure(board.sysfs, strerror(errno));
    if ((problem = map(buffer, arena_bytes, &file, &arena))) return problem;
    if ((problem = map(setting("ACCEL_UIO", "/dev/uio0"), REGISTER_BYTES, &board.uio, &registers)))
        return problem;
    board.registers = registers;

    *platform = (struct accel_platform){
        .arena = arena,
        .arena_bytes = arena_bytes,
        .arena_address = board.address,
        .clock = nanoseconds,
        .bus = {read_register, write_register, NULL},
        .hooks = {clean, invalidate, barrier},
    };
    /* The device may be something else altogether, so nothing is written until it is known. */
    const enum accel_model_status status = accel_model_load(platform);
    if (status) return accel_model_message(status);
    if (unmask_interrupt()) {
        write_register(NULL, ACCEL_REGISTER_INTERRUPT_ENABLE, 1);
        platform->wait = wait_for_interrupt;
    }
    return NULL;
}
