/* The tables that `bake` writes: which variant serves which call, and how fast it ran. */
#ifndef TUNED_CATALOG_H
#define TUNED_CATALOG_H

#include "runtime/header/dispatch/execute.h"

#define TUNED_NONE (-1) /* in place of an index */

/* Table entries for code that exists on one architecture only. */
#if defined(__x86_64__)
#define TUNED_ON_X86_64(entry) entry
#else
#define TUNED_ON_X86_64(entry) 0
#endif
#if defined(__aarch64__)
#define TUNED_ON_AARCH64(entry) entry
#else
#define TUNED_ON_AARCH64(entry) 0
#endif

/* An OpenCL device's description, or the parts of one that a profile looks for. */
typedef struct tuned_identity {
    const char *name, *platform, *vendor, *version, *driver;
} tuned_identity;

typedef struct tuned_target {
    const char *name;
    tuned_place place;
    int is_native;           /* whether its code is in this build */
    int is_isa;              /* it has the defaults of every processor with its features */
    const char *features;    /* of a processor, separated by spaces */
    tuned_identity identity; /* of a processor only `name`, from tuned_cpu_identity */
    const tuned_identity *patterns;
    int pattern_count;
} tuned_target;

typedef struct tuned_layout {
    tuned_run_fn *prepare;
    void (*release)(tuned_ctx *ctx, void *prepared);
    tuned_run_fn *recover, *update, *snapshot; /* or NULL */
    const char *hash;                          /* of its text */
} tuned_layout;

typedef struct tuned_variant {
    const char *label;
    tuned_run_fn *run;                    /* NULL on another architecture */
    int (*accepts)(const int64_t *shape); /* the choices that it is known to be right for */
    int layout;
    int target; /* TUNED_NONE for a default that serves any processor with its features */
    tuned_place place;
    int is_verified; /* by a tuning run on its target; else a device checks it before its first use
                      */
    const char *features;
    int64_t probe[TUNED_MAX_FIELDS]; /* the shape that an OpenCL variant checks itself on */
} tuned_variant;

typedef struct tuned_timing {
    int variant;
    double run_ms, transfer_ms, prepare_ms;
} tuned_timing;

typedef struct tuned_span {
    int64_t least, most;
} tuned_span;

/* A leaf of the rule for one combination of choices, with a timing for each layout worth having.
 * The times are means over the shapes that were tuned in it, scaled to the quickest of them. A
 * default's are guesses, which only order its layouts. */
typedef struct tuned_region {
    tuned_span bounds[TUNED_MAX_FIELDS];
    tuned_span measured[TUNED_MAX_FIELDS]; /* where those shapes lie */
    int target;
    int is_default;
    int first_timing, timing_count;
    double cpu_ms, cpu_prepare_ms; /* of the processor beside this device; 0 when not measured */
} tuned_region;

/* Whether the rows of an op's one prepared tensor have ids and can be changed, and if so, which
 * tensors and fields have a part in that. */
typedef struct tuned_indexing {
    int is_index;
    int rows, ids, mask;
    int count, filtered;
} tuned_indexing;

typedef struct tuned_op {
    const char *name;
    tuned_role roles[TUNED_MAX_TENSORS];
    const char *tensor_names[TUNED_MAX_TENSORS];
    const char *field_names[TUNED_MAX_FIELDS];
    const char *choice_names[TUNED_MAX_FIELDS]; /* separated by spaces; NULL for numbers */
    /* For an in-out tensor, 1 + the scalar whose being 0 makes it a plain output; else 0. */
    unsigned char read_if[TUNED_MAX_TENSORS];
    unsigned size_fields, choice_fields, prepare_fields, argument_fields; /* bit i is field i */
    tuned_describe_fn *describe;
    tuned_bind_fn *bind;
    tuned_fill_fn *fill; /* this and `check` are NULL without an OpenCL variant, or data */
    tuned_check_fn *check;
    int first_variant, variant_count;
    int first_region, region_count;
    tuned_indexing indexing;
} tuned_op;

/* A field's value as a shape spells it. Returns `text`. */
TUNED_HELPER const char *tuned_spell_field(const tuned_op *op, int field, int64_t value,
                                           char text[256]) {
    const char *names = op->choice_names[field];
    for (int64_t skipped = 0; names && skipped < value; skipped++)
        names = strchr(names, ' ') + 1;
    if (names)
        snprintf(text, 256, "%.*s", (int)strcspn(names, " "), names);
    else
        snprintf(text, 256, "%lld", (long long)value);
    return text;
}

typedef struct tuned_catalog {
    const tuned_op *ops;
    const tuned_target *targets;
    const tuned_layout *layouts;
    const tuned_variant *variants;
    const tuned_region *regions;
    const tuned_timing *timings;
    int target_count, variant_count;
} tuned_catalog;

#endif
