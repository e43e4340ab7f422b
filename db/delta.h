/* Variants of one template share most of their lines. This spells a text as pieces of another. */
#ifndef DB_DELTA_H
#define DB_DELTA_H

#include "db/store.h"

/* A bounded number of texts that others may be spelled with: those that served last. */
typedef GQueue Bases;

void bases_add(Bases *bases, StoreId id, const char *text);
void bases_clear(Bases *bases);

/* `text` as a JSON list of strings and of [offset, length] in the base that is most like it, whose
 * id goes to *base. NULL if it is like none. */
char *delta_encode(Bases *bases, const char *text, StoreId *base);

#endif
