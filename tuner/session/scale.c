#include "tuner/session/scale.h"

#include "runtime/machine/sensors.h"

/* The factor, or 0. */
static double find(const Scale *scale, double mhz) {
    for (int i = 0; i < scale->count; i++)
        if (clocks_agree(scale->clocks[i].mhz, mhz))
            return scale->clocks[i].factor;
    return mhz ? 0 : 1;
}

gboolean scale_knows(const Scale *scale, double mhz) {
    return find(scale, mhz) > 0;
}

/* A time lies between staying as it is and following the clock in full. */
static double possible(const Scale *scale, double mhz, double factor) {
    const double staying = scale->clocks[0].factor,
                 following = staying * mhz / scale->clocks[0].mhz;
    return CLAMP(factor, MIN(staying, following), MAX(staying, following));
}

double scale_factor(const Scale *scale, double mhz) {
    return scale_knows(scale, mhz) ? find(scale, mhz) : scale->count ? possible(scale, mhz, 0) : 1;
}

void scale_learn(Scale *scale, double mhz, double factor) {
    if (scale_knows(scale, mhz) || scale->count == SCALE_MAX_CLOCKS)
        return;
    scale->clocks[scale->count].factor = scale->count ? possible(scale, mhz, factor) : factor;
    scale->clocks[scale->count++].mhz = mhz;
}
