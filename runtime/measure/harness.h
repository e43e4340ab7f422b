#include "runtime/header/api/lifetime.h"

#define tuned_harness_open(ctx, options) tuned_create(ctx, &(tuned_options){0})
