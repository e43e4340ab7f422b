/* A kernel that any working device builds and gets right. */
#include "runtime/measure/listing.h"
#include "runtime/measure/tasks.h"

enum { GROUP = 8, COUNT = 256, SECONDS = 30 };

static int launch_small_kernel(tuned_call *call) {
    const SmallKernel *kernel = call->prepared;
    const tuned_cl_program program = {kernel->id, &kernel->source, 1};
    const size_t groups = (size_t)call->tensors[0]->dims[0] / kernel->group;
    const tuned_cl_launch launch = {.program = &program,
                                    .options = kernel->options,
                                    .kernel = kernel->name,
                                    .groups = {groups, 1},
                                    .group_size = {kernel->group, 1}};
    const tuned_cl_arg argument = {sizeof(tuned_cl_mem), &call->tensors[0]->buffer};
    return tuned_cl_run(call->ctx, &launch, &argument, 1);
}

int run_small_kernel(tuned_ctx *ctx, const SmallKernel *kernel, int64_t *values, int count) {
    const tuned_tensor tensor = tuned_vector(values, TUNED_I64, count);
    const tuned_role roles[TUNED_MAX_TENSORS] = {TUNED_ROLE_INOUT};
    tuned_call call = {.ctx = ctx, .tensors = {&tensor}, .prepared = (void *)kernel};
    return tuned_execute(&call, launch_small_kernel, TUNED_DEVICE, roles);
}

gboolean serve_known_good(GError **error) {
    static const char source[] = "__kernel void known_good(__global long *values) {\n"
                                 "    values[get_global_id(0)] += get_global_id(0);\n"
                                 "}\n";
    /* A new id each time has it built again, which tries the compiler too. */
    const SmallKernel kernel = {source, g_random_int(), NULL, "known_good", GROUP};
    const int64_t base = g_random_int();
    int64_t values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = base;
    enter_phase(PHASE_RUN, SECONDS);
    forget_reason();
    if (!accept_status(run_small_kernel(runner.ctx, &kernel, values, COUNT), error))
        return FALSE;
    for (int i = 0; i < COUNT; i++)
        if (values[i] != base + i)
            return reject(error, VERDICT_WRONG, "it ran, but its result is wrong");
    return TRUE;
}
