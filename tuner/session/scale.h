/* Puts times from different GPU clocks on one scale, that of the task's first time. How far a time
 * follows the clock depends on the work, so the factor for each clock is measured, on the winner.
 * Clocks are in MHz; 0 is that of a device without one, whose factor is 1. */
#ifndef TUNER_SESSION_SCALE_H
#define TUNER_SESSION_SCALE_H

#include <glib.h>

enum { SCALE_MAX_CLOCKS = 32 };

/* It starts as all zeros. */
typedef struct {
    struct {
        double mhz, factor;
    } clocks[SCALE_MAX_CLOCKS];
    int count;
} Scale;

gboolean scale_knows(const Scale *scale, double mhz);

/* What to multiply a time at this clock by. For an unknown clock it is the least that it could be,
 * which can earn a variant a race but never cost it one. */
double scale_factor(const Scale *scale, double mhz);

/* Does nothing for a known clock. Load may spoil a measurement, so the factor is held to what the
 * clocks' ratio could explain. */
void scale_learn(Scale *scale, double mhz, double factor);

#endif
