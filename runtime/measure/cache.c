#include "runtime/measure/cache.h"

#include "runtime/measure/device.h"
#include "runtime/measure/guard.h"

enum { MAX_ITEMS = 256, MAX_MAPPINGS = 8192, MEMORY_SHARE = 8 };

typedef struct {
    char *key;
    void *value;
    GDestroyNotify destroy;
    guint64 pin;
} Item;

static GQueue items; /* most recently used first */
static guint64 pin;

void cache_unpin(void) {
    pin++;
}

void *cache_find(const char *key) {
    for (GList *link = items.head; link; link = link->next) {
        Item *item = link->data;
        if (g_str_equal(item->key, key)) {
            g_queue_unlink(&items, link);
            g_queue_push_head_link(&items, link);
            item->pin = pin;
            return item->value;
        }
    }
    return NULL;
}

void cache_add(const char *key, void *value, GDestroyNotify destroy) {
    g_queue_push_head(&items, g_memdup2(&(Item){g_strdup(key), value, destroy, pin}, sizeof(Item)));
}

static gboolean is_crowded(double bytes) {
    const gint64 memory = MIN(runner.memory, runner.device->memory);
    /* Each guarded block takes three of the 65,530 mappings that Linux allows. */
    return items.length >= MAX_ITEMS || guard_count() > MAX_MAPPINGS ||
           (double)(guard_bytes() + device_bytes()) + bytes > (double)memory / MEMORY_SHARE;
}

void cache_make_room(double bytes) {
    while (items.tail && ((Item *)items.tail->data)->pin != pin && is_crowded(bytes)) {
        g_autofree Item *item = g_queue_pop_tail(&items);
        item->destroy(item->value);
        g_free(item->key);
    }
}
