/* Made-up spaces and times, for the search's tests and benchmarks. */
#ifndef TESTS_SUPPORT_SPACES_H
#define TESTS_SUPPORT_SPACES_H

#include "tuner/search/search.h"

GPtrArray *spaces_new(void);

/* Adds a space of every combination of parameters p0, p1, ..., each with the values 1, 2, 4, ... */
Space *spaces_add(GPtrArray *spaces, const char *template_name, size_t params, size_t values);

/* A smooth time whose least is 1, at a point that depends on `seed`. */
double spaces_bowl(const Space *space, size_t point, unsigned seed);

#endif
