/* Checks a seeded sample of every op's variants, small enough for slow simulators. */
#ifndef TESTS_SUPPORT_SAMPLER_H
#define TESTS_SUPPORT_SAMPLER_H

#include "runtime/client/worker.h"

/* Checks one variant of each kind that a device with these facts has, on the selected device, and
 * fails the test unless it passes. A kind is a template, a vocabulary, a set of features and
 * whether it uses sub-groups. Each gets a random choice of the op's, and random edge shapes that
 * add up to `flops` at most. $TUNE_TEST_SEED picks another sample. Returns the vocabularies seen, a
 * line each. */
char *sample_every_op(Worker *worker, json_t *facts, double flops);

/* The facts that the profile mali-g610 has for the driver with the most features. */
json_t *fullest_mali(void);

#endif
