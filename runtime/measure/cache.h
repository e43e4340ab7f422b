/* Inputs and prepared data that outlive a request, within a share of the machine's memory. */
#ifndef RUNTIME_MEASURE_CACHE_H
#define RUNTIME_MEASURE_CACHE_H

#include <glib.h>

/* Lets go of what has been found or added so far, which until then is never evicted. */
void cache_unpin(void);

void *cache_find(const char *key);
void cache_add(const char *key, void *value, GDestroyNotify destroy);

/* Evicts what was used longest ago until that many more bytes fit, or nothing is left to evict. */
void cache_make_room(double bytes);

#endif
