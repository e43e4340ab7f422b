#include "runtime/measure/guard.h"

#include "runtime/measure/runner.h"

#include <sys/mman.h>

enum { FENCE = 256 << 10, HUGE_PAGE = 2 << 20, SLACK_CHECKED = 256 };

typedef struct {
    char *mapping, *pages, *data;
    size_t mapping_size, pages_size, size;
    char name[48];
} Block;

size_t poison_limit;

static GMutex lock;
static GHashTable *blocks; /* by data */
static _Atomic gint64 bytes_in_use;
static char damage[128];

static unsigned char poison_at(const unsigned char *address) {
    return (unsigned char)(POISON >> (uintptr_t)address % 4 * 8);
}

void poison(void *bytes, size_t size) {
    unsigned char *all = bytes;
    size_t done = 0;
    for (; done < MIN(size, 64); done++)
        all[done] = poison_at(all + done);
    for (size_t piece; done < size; done += piece)
        memcpy(all + done, all, piece = MIN(MIN(done, 16384), size - done));
}

gboolean is_poisoned(const void *bytes, size_t size) {
    const unsigned char *all = bytes;
    for (size_t i = 0; i < MIN(size, 4); i++)
        if (all[i] != poison_at(all + i))
            return FALSE;
    return size <= 4 || memcmp(all, all + 4, size - 4) == 0;
}

static size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

static size_t slack_before(const Block *block) {
    return (size_t)(block->data - block->pages);
}

static size_t slack_after(const Block *block) {
    return block->pages_size - slack_before(block) - block->size;
}

void *guard_alloc(size_t bytes, GuardPlacement placement, const char *name) {
    if (bytes > PTRDIFF_MAX)
        return NULL;
    /* Large blocks get huge pages, as they do from a header's own allocator. */
    const size_t page = (size_t)getpagesize(), unit = bytes >= HUGE_PAGE ? HUGE_PAGE : page;
    Block block = {.size = bytes, .pages_size = round_up(bytes, page)};
    block.mapping_size = block.pages_size + unit + 2 * FENCE;
    block.mapping = mmap(NULL, block.mapping_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block.mapping == MAP_FAILED)
        return NULL;
    block.pages = (char *)round_up((size_t)block.mapping + FENCE, unit);
    if (bytes && mprotect(block.pages, block.pages_size, PROT_READ | PROT_WRITE) != 0) {
        munmap(block.mapping, block.mapping_size);
        return NULL;
    }
    if (unit == HUGE_PAGE)
        madvise(block.pages, block.pages_size, MADV_HUGEPAGE);
    const size_t span = placement == GUARD_AT_END    ? bytes
                        : placement == GUARD_ALIGNED ? round_up(bytes, TUNED_ALIGNMENT)
                                                     : block.pages_size;
    block.data = block.pages + block.pages_size - span;
    g_strlcpy(block.name, name, sizeof block.name);
    poison(block.pages, slack_before(&block));
    poison(block.data + bytes, slack_after(&block));

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (!blocks)
        blocks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_hash_table_insert(blocks, block.data, g_memdup2(&block, sizeof block));
    bytes_in_use += (gint64)block.pages_size;
    return block.data;
}

static void inspect(G_GNUC_UNUSED void *key, void *value, G_GNUC_UNUSED void *data) {
    const Block *block = value;
    const size_t before = MIN(slack_before(block), SLACK_CHECKED);
    if (!is_poisoned(block->data - before, before))
        g_snprintf(damage, sizeof damage, "it wrote before the start of %s", block->name);
    if (!is_poisoned(block->data + block->size, MIN(slack_after(block), SLACK_CHECKED)))
        g_snprintf(damage, sizeof damage, "it wrote past the end of %s", block->name);
}

void guard_free(void *data) {
    if (!data)
        return;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    Block *block = g_hash_table_lookup(blocks, data);
    if (!block) {
        g_strlcpy(damage, "it freed a block twice, or one that was not its own", sizeof damage);
        return;
    }
    inspect(data, block, NULL);
    munmap(block->mapping, block->mapping_size);
    bytes_in_use -= (gint64)block->pages_size;
    g_hash_table_remove(blocks, data);
}

void guard_make_read_only(void *data) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    const Block *block = g_hash_table_lookup(blocks, data);
    mprotect(block->pages, block->pages_size, PROT_READ);
}

static void *allocate(G_GNUC_UNUSED void *user, size_t bytes) {
    void *block = guard_alloc(bytes, GUARD_ALIGNED, "a block that it allocated");
    if (block && bytes <= poison_limit)
        poison(block, bytes);
    return block;
}

static void release(G_GNUC_UNUSED void *user, void *block) {
    guard_free(block);
}

const tuned_allocator guard_allocator = {allocate, release, NULL};

guint guard_count(void) {
    return g_hash_table_size(blocks);
}

gint64 guard_bytes(void) {
    return bytes_in_use;
}

gboolean guard_verify(GError **error) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    g_hash_table_foreach(blocks, inspect, NULL);
    return !*damage || reject(error, VERDICT_WRONG, "%s", damage);
}

static void describe_fault(G_GNUC_UNUSED void *key, void *value, void *data) {
    const Block *block = value;
    const char *address = data, *end = block->data + block->size;
    char *story = runner.watch->fault;
    const size_t room = sizeof runner.watch->fault;
    if (address < block->mapping || address >= block->mapping + block->mapping_size)
        return;
    if (address < block->data)
        snprintf(story, room, "an access %td bytes before %s", block->data - address, block->name);
    else if (address >= end)
        snprintf(story, room, "an access at byte %td of %s, which has %zu", address - block->data,
                 block->name, block->size);
    else
        snprintf(story, room, "a write to %s, which is an input", block->name);
}

/* Not safe in a handler, but the process is about to die and is killed if it hangs instead. */
static void on_fault(int signal_number, siginfo_t *fault, G_GNUC_UNUSED void *context) {
    g_hash_table_foreach(blocks, describe_fault, fault->si_addr);
    raise(signal_number);
}

void guard_explain_faults(void) {
    const struct sigaction action = {.sa_sigaction = on_fault,
                                     .sa_flags = (int)(SA_SIGINFO | SA_RESETHAND)};
    sigaction(SIGSEGV, &action, NULL);
}
