/* What the shapes of one op on one site say about the shapes between them. It measures nothing, and
 * reads each job's winner and times as they are when it is asked. */
#ifndef TUNER_SESSION_ATLAS_H
#define TUNER_SESSION_ATLAS_H

#include "tuner/session/job.h"

typedef struct Atlas Atlas;

Atlas *atlas_new(void);
void atlas_free(Atlas *atlas);

void atlas_add(Atlas *atlas, Job *job);

/* Every Job *, the oldest first. */
const GPtrArray *atlas_jobs(const Atlas *atlas);

/* How many different variants have won. */
guint atlas_count_winners(const Atlas *atlas);

/* The most flops a millisecond that any winner has reached, or 0. */
double atlas_flop_rate(const Atlas *atlas);

/* How much there is to learn at a shape: more where it is far from the others, and where the
 * nearest have winners that are far ahead of the default, do badly on each other's shapes, or are
 * far from the roofline. It is 0 for a shape that the atlas has. */
double atlas_interest(const Atlas *atlas, const Shape *shape);

/* The drawn shape on which a search promises most for its cost, or NULL if none can go on. */
Job *atlas_neediest(const Atlas *atlas);

/* Up to `most` winners (Variant *) to time on a shape, the likeliest to win first, and each good
 * where those before it are not. They accept its choices, or with `foreign` they do not. */
GPtrArray *atlas_winners(const Atlas *atlas, const Shape *shape, gboolean foreign, guint most);

#endif
