/* Keeps host names, user names, boot ids, command lines and paths out of what is shared. */
#ifndef DB_PRIVACY_H
#define DB_PRIVACY_H

#include "db/store.h"

/* What stands for a machine's name starts with this. */
#define PRIVACY_ALIAS "anon-"

typedef struct Privacy Privacy;

/* Learns the names to hide from the store's runs, and from this user and machine. */
Privacy *privacy_new(Store *store, GError **error);
void privacy_free(Privacy *privacy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Privacy, privacy_free)

/* Whether a column of this name can hold anything private. */
gboolean privacy_covers(const char *column);

/* A covered column's value as others may see it. Hiding it again changes nothing, and different
 * machines, devices and tools stay different. */
char *privacy_hide(const Privacy *privacy, const char *column, const char *value);

/* Hides the covered text in a query's row. A NULL `privacy` hides nothing. */
void privacy_hide_row(const Privacy *privacy, json_t *row);

#endif
