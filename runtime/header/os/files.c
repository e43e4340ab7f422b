#include "runtime/header/os/files.h"

#if defined(_WIN32)

int tuned_win_commit(int descriptor) TUNED_SYSTEMS(_commit);

int tuned_map_file(const char *path, tuned_mapped_file *mapping) {
    FILE *file = fopen(path, "rb" TUNED_UNINHERITED);
    if (!file)
        return 0;
    const int64_t bytes = _fseeki64(file, 0, SEEK_END) ? -1 : _ftelli64(file);
    char *data = bytes < 0 ? NULL : (char *)tuned_aligned_block(TUNED_ALIGNMENT, (size_t)bytes + 1);
    rewind(file);
    const int is_read = data && fread(data, 1, (size_t)bytes, file) == (size_t)bytes;
    fclose(file);
    mapping->data = data, mapping->bytes = bytes;
    if (!is_read)
        tuned_unmap_file(mapping);
    return is_read;
}

void tuned_unmap_file(tuned_mapped_file *mapping) {
    tuned_free_block((void *)mapping->data);
    mapping->data = NULL, mapping->bytes = 0;
}

void tuned_populate_pages(const char *data, int64_t bytes) {
    (void)data, (void)bytes;
}

static int tuned_open_replacement(tuned_replacement *replacement) {
    snprintf(replacement->draft, sizeof replacement->draft, "%s.XXXXXX", replacement->target);
    return (replacement->file = tuned_open_draft(replacement->draft)) != NULL;
}

static int tuned_sync_file(FILE *file) {
    return !tuned_win_commit(_fileno(file));
}

static void tuned_sync_folder(char *path) {
    (void)path;
}

#else

int tuned_libc_fileno(FILE *file) TUNED_SYSTEMS(fileno);
void *tuned_libc_mmap(void *address, size_t bytes, int access, int flags, int descriptor,
                      int64_t offset) TUNED_SYSTEMS(mmap);
int tuned_libc_munmap(void *address, size_t bytes) TUNED_SYSTEMS(munmap);
int tuned_libc_advise(void *block, size_t bytes, int advice) TUNED_SYSTEMS(madvise);
int tuned_libc_fsync(int descriptor) TUNED_SYSTEMS(fsync);
int tuned_libc_fchmod(int descriptor, unsigned mode) TUNED_SYSTEMS(fchmod);
int tuned_libc_fchown(int descriptor, uint32_t user, uint32_t group) TUNED_SYSTEMS(fchown);
int tuned_libc_access(const char *path, int mode) TUNED_SYSTEMS(access);
char *tuned_libc_realpath(const char *path, char *resolved) TUNED_SYSTEMS(realpath);

enum { TUNED_PROT_READ = 1, TUNED_MAP_PRIVATE = 2, TUNED_MAY_WRITE = 2 };
enum { TUNED_KIND_BITS = 0170000, TUNED_PLAIN_FILE = 0100000, TUNED_FOLDER = 0040000 };

typedef struct tuned_file_facts {
    unsigned mode;
    uint32_t user, group;
} tuned_file_facts;

/* The systems' records are read as words, of which these are the ones that count. */
#if defined(__APPLE__)
#if defined(__x86_64__)
int tuned_libc_stat(const char *path, void *facts) __asm__("_stat$INODE64");
#else
int tuned_libc_stat(const char *path, void *facts) TUNED_SYSTEMS(stat);
#endif
enum { TUNED_MODE_WORD = 1, TUNED_USER_WORD = 4, TUNED_MADV_POPULATE = 3 /* MADV_WILLNEED */ };
#else
#include <sys/syscall.h>
long tuned_libc_call(long number, ...) TUNED_SYSTEMS(syscall);
static int tuned_libc_stat(const char *path, void *facts) {
    return (int)tuned_libc_call(SYS_newfstatat, -100L /* AT_FDCWD */, path, facts, 0L);
}
#if defined(__x86_64__)
enum { TUNED_MODE_WORD = 6, TUNED_USER_WORD = 7, TUNED_MADV_POPULATE = 22 };
#else
enum { TUNED_MODE_WORD = 4, TUNED_USER_WORD = 6, TUNED_MADV_POPULATE = 22 };
#endif
#endif

/* Returns whether it is a plain file. A pipe would block its opener, and a device must stay. */
static int tuned_inspect_file(const char *path, tuned_file_facts *facts) {
    uint32_t words[64] __attribute__((aligned(16))) = {0};
    if (tuned_libc_stat(path, words))
        return 0;
    facts->mode = words[TUNED_MODE_WORD] & 0xffff;
    facts->user = words[TUNED_USER_WORD], facts->group = words[TUNED_USER_WORD + 1];
    errno = (facts->mode & TUNED_KIND_BITS) == TUNED_FOLDER ? EISDIR : EINVAL;
    return (facts->mode & TUNED_KIND_BITS) == TUNED_PLAIN_FILE;
}

int tuned_map_file(const char *path, tuned_mapped_file *mapping) {
    tuned_file_facts facts;
    FILE *file = tuned_inspect_file(path, &facts) ? fopen(path, "rb" TUNED_UNINHERITED) : NULL;
    if (!file)
        return 0;
    const long bytes = fseek(file, 0, SEEK_END) ? -1 : ftell(file);
    void *data = bytes > 0 ? tuned_libc_mmap(NULL, (size_t)bytes, TUNED_PROT_READ,
                                             TUNED_MAP_PRIVATE, tuned_libc_fileno(file), 0)
                           : NULL;
    const int is_mapped = bytes >= 0 && (intptr_t)data != -1, cause = errno;
    fclose(file);
    errno = cause;
    if (is_mapped)
        mapping->data = (const char *)data, mapping->bytes = bytes;
    return is_mapped;
}

void tuned_unmap_file(tuned_mapped_file *mapping) {
    if (mapping->data)
        tuned_libc_munmap((void *)mapping->data, (size_t)mapping->bytes);
    mapping->data = NULL, mapping->bytes = 0;
}

void tuned_populate_pages(const char *data, int64_t bytes) {
    tuned_libc_advise((void *)data, (size_t)bytes, TUNED_MADV_POPULATE);
}

/* Only fopen gives a new file the permissions that the umask asks for. */
static int tuned_open_first_version(tuned_replacement *replacement) {
    uint64_t state = tuned_nanoseconds() ^ tuned_this_thread();
    do {
        snprintf(replacement->draft, sizeof replacement->draft, "%s.%06x", replacement->target,
                 (unsigned)(tuned_random(&state) >> 40));
        replacement->file = fopen(replacement->draft, "wbx" TUNED_UNINHERITED);
    } while (!replacement->file && errno == EEXIST);
    return replacement->file != NULL;
}

static int tuned_open_replacement(tuned_replacement *replacement) {
    tuned_file_facts old;
    if (!tuned_inspect_file(replacement->target, &old))
        return errno == ENOENT && tuned_open_first_version(replacement);
    if (tuned_libc_access(replacement->target, TUNED_MAY_WRITE) ||
        !tuned_libc_realpath(replacement->target, replacement->draft))
        return 0;
    memcpy(replacement->target, replacement->draft, sizeof replacement->target);
    snprintf(replacement->draft, sizeof replacement->draft, "%s.XXXXXX", replacement->target);
    if (!(replacement->file = tuned_open_draft(replacement->draft)))
        return 0;
    /* Another group must not get what the old one had. */
    const int descriptor = tuned_libc_fileno(replacement->file);
    const int keeps_group = !tuned_libc_fchown(descriptor, old.user, old.group) ||
                            !tuned_libc_fchown(descriptor, UINT32_MAX, old.group);
    tuned_libc_fchmod(descriptor, old.mode & (keeps_group ? 0777 : 0707));
    return 1;
}

static int tuned_sync_file(FILE *file) {
    return !tuned_libc_fsync(tuned_libc_fileno(file));
}

/* So that the new name outlasts a power cut. It cuts `path` short. */
static void tuned_sync_folder(char *path) {
    char *slash = strrchr(path, '/');
    if (slash)
        slash[1] = '\0';
    FILE *folder = fopen(slash ? path : ".", "r" TUNED_UNINHERITED);
    if (folder) {
        tuned_sync_file(folder);
        fclose(folder);
    }
}

#endif

int tuned_begin_replacement(tuned_replacement *replacement, const char *path) {
    errno = *path ? ENAMETOOLONG : ENOENT;
    return *path && snprintf(replacement->target, TUNED_PATH_SIZE, "%s", path) < TUNED_PATH_SIZE &&
           tuned_open_replacement(replacement);
}

int tuned_end_replacement(tuned_replacement *replacement, int is_whole) {
    is_whole = is_whole && !fflush(replacement->file) && tuned_sync_file(replacement->file);
    int cause = errno;
    const int is_closed = !fclose(replacement->file);
    if (is_whole && is_closed && tuned_move_file(replacement->draft, replacement->target)) {
        tuned_sync_folder(replacement->target);
        return 1;
    }
    cause = is_whole ? errno : cause;
    remove(replacement->draft);
    errno = cause;
    return 0;
}
