/* Lets a reference run OpenCL code on the tensors that it has on the host. */
#include "runtime/header/dispatch/execute.h"
#include "runtime/header/opencl/device.h"

int tuned_cl_run_staged(tuned_call *call, int (*run)(tuned_call *call), int count,
                        unsigned written) {
    if (!call->ctx->cl->queue)
        return TUNED_FAIL(call->ctx, TUNED_ERROR_NO_TARGET, "it needs an OpenCL device");
    tuned_role roles[TUNED_MAX_TENSORS];
    memset(roles, 0, sizeof roles);
    for (int index = 0; index < count; index++)
        roles[index] = written >> index & 1 ? TUNED_ROLE_INOUT : TUNED_ROLE_IN;
    return tuned_execute(call, run, TUNED_DEVICE, roles);
}
