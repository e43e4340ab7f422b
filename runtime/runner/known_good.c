/* A kernel that any working device builds and gets right. */
#include "runtime/runner/device.h"

enum { GROUP = 8, COUNT = 256, SECONDS = 30 };

static uint64_t tries;

static int add_to_each(tuned_call *call) {
    static const char *const source[] = {"__kernel void known_good(__global long *values) {\n",
                                         "    values[get_global_id(0)] += get_global_id(0);\n}\n"};
    /* A new id each time has it built again, which tries the compiler too. */
    const tuned_cl_program program = {++tries, source, G_N_ELEMENTS(source)};
    const tuned_cl_launch launch = {&program,           NULL,       "known_good",
                                    {COUNT / GROUP, 1}, {GROUP, 1}, 0};
    const tuned_cl_arg argument = {sizeof(tuned_cl_mem), &call->tensors[0]->buffer};
    return tuned_cl_run(call->ctx, &launch, &argument, 1);
}

gboolean serve_known_good(GError **error) {
    const double given = member_number(runner.request, "run_timeout");
    enter_phase(PHASE_RUN, given > 0 ? given : SECONDS);
    const int64_t base = g_random_int();
    int64_t values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = base;
    const tuned_tensor tensor = tuned_vector(values, TUNED_I64, COUNT);
    const tuned_role roles[TUNED_MAX_TENSORS] = {TUNED_ROLE_INOUT};
    tuned_call call = {.ctx = runner.ctx, .tensors = {&tensor}};
    forget_reason();
    if (!accept_status(tuned_execute(&call, add_to_each, TUNED_DEVICE, roles), error))
        return FALSE;
    for (int i = 0; i < COUNT; i++)
        if (values[i] != base + i)
            return reject(error, VERDICT_WRONG, "it ran, but its result is wrong");
    return TRUE;
}
