/* What a compiled op or variant exports: one table of functions, in this order. */
#ifndef RUNTIME_MEASURE_ENTRY_H
#define RUNTIME_MEASURE_ENTRY_H

#include "runtime/header/dispatch/execute.h"

#define OP_ENTRY_MEMBERS                                                                           \
    "TUNED_OP(describe), TUNED_OP(validate), TUNED_OP(bind), TUNED_OP(fill), TUNED_OP(check)"

typedef struct {
    tuned_describe_fn *describe;
    tuned_validate_fn *validate;
    tuned_bind_fn *bind;
    tuned_fill_fn *fill;
    tuned_check_fn *check;
} OpEntry;

#define OP_ENTRY_TYPE                                                                              \
    "struct { tuned_describe_fn *a; tuned_validate_fn *b; tuned_bind_fn *c; "                      \
    "tuned_fill_fn *d; tuned_check_fn *e; }"

#define VARIANT_ENTRY_MEMBERS "TUNED_V(run), TUNED_V(accepts)"
#define LAYOUT_ENTRY_MEMBERS "TUNED_L(prepare), TUNED_L(release)"
#define LAYOUT_ENTRY_EXTRAS "recover", "update", "snapshot"

typedef struct {
    tuned_run_fn *run;
    int (*accepts)(const int64_t *shape);
    tuned_run_fn *prepare; /* this and the next are NULL without a layout */
    void (*release)(tuned_ctx *ctx, void *prepared);
    tuned_run_fn *recover, *update, *snapshot; /* each NULL unless the layout has it */
} VariantEntry;

#define VARIANT_ENTRY_TYPE                                                                         \
    "struct { int (*a)(tuned_call *); int (*b)(const int64_t *); int (*c)(tuned_call *); "         \
    "void (*d)(tuned_ctx *, void *); int (*e)(tuned_call *), "                                     \
    "(*f)(tuned_call *), (*g)(tuned_call *); }"

#endif
