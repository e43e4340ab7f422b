#include "runtime/measure/harness.h"

#include "runtime/header/api/context.h"

int tuned_harness_open(tuned_ctx **ctx, const tuned_options *options) {
    return tuned_create(ctx, options ? options : &(tuned_options){0});
}

tuned_cl *tuned_harness_cl(tuned_ctx *ctx) {
    return &ctx->cl;
}

void tuned_harness_drop_memory(tuned_ctx *ctx) {
    tuned_drop_scratch(ctx);
    tuned_cl_drop_buffers(ctx);
}

void tuned_harness_drop_programs(tuned_ctx *ctx) {
    tuned_cl_drop_kernels(ctx);
}
