#include "runtime/measure/operands.h"

#include "runtime/measure/device.h"
#include "runtime/measure/guard.h"

static gboolean place_on_host(tuned_tensor *tensor, Placement placement, const char *name,
                              GError **error) {
    const GuardPlacement guard = placement == PLACE_AT_END     ? GUARD_AT_END
                                 : placement == PLACE_AT_START ? GUARD_AT_START
                                                               : GUARD_ALIGNED;
    return (tensor->data = guard_alloc(tuned_size(tensor), guard, name)) ||
           worker_fail(error, WORKER_ERROR_PROBLEM, "no memory for a copy of %s", name);
}

static Operands *allocate(const Problem *problem, tuned_stage stage, Placement placement,
                          GError **error) {
    g_autoptr(Operands) operands = g_new0(Operands, 1);
    operands->placement = placement;
    for (int i = 0; i < problem->count; i++) {
        if ((problem->roles[i] == TUNED_ROLE_PREPARE) != (stage == TUNED_STAGE_PREPARE))
            continue;
        tuned_tensor *tensor = &operands->tensors[i];
        const char *name = problem->spec.tensors[i].name;
        *tensor = problem->tensors[i];
        if (placement == PLACE_OWN)
            continue;
        tensor->data = NULL;
        if (problem->owners[i] != i)
            continue;
        if (placement >= PLACE_DEVICE
                ? !device_place(tensor, placement == PLACE_DEVICE, name, error)
                : !place_on_host(tensor, placement, name, error))
            return NULL;
        operands->owned |= 1U << i;
    }
    for (int i = 0; i < problem->count; i++) {
        const tuned_tensor *owner = &operands->tensors[problem->owners[i]];
        operands->tensors[i].data = owner->data;
        operands->tensors[i].buffer = owner->buffer;
        operands->tensors[i].offset = owner->offset;
    }
    return g_steal_pointer(&operands);
}

Operands *operands_new(const Problem *problem, tuned_stage stage, Placement placement,
                       GError **error) {
    g_autoptr(Operands) operands = allocate(problem, stage, placement, error);
    if (!operands ||
        !operands_write(operands, problem, 1 << TUNED_ROLE_PREPARE | 1 << TUNED_ROLE_IN, error))
        return NULL;
    for (int i = 0; i < problem->count; i++)
        if (placement != PLACE_OWN && operands->tensors[i].data &&
            problem->roles[i] < TUNED_ROLE_OUT && !problem_is_shared(problem, i))
            guard_make_read_only(operands->tensors[i].data);
    return g_steal_pointer(&operands);
}

void operands_free(Operands *operands) {
    for (int i = 0; i < TUNED_MAX_TENSORS; i++) {
        if (!(operands->owned >> i & 1))
            continue;
        guard_free(operands->tensors[i].data);
        tuned_cl_dealloc(runner.ctx, operands->tensors[i].buffer);
    }
    g_free(operands);
}

static unsigned tensors_with(const Problem *problem, unsigned roles) {
    unsigned tensors = 0;
    for (int i = 0; i < problem->count; i++)
        tensors |= (roles >> problem->transfers[i] & 1) << i;
    return tensors;
}

static unsigned shared_inputs(const Problem *problem) {
    unsigned tensors = 0;
    for (int i = 0; i < problem->count; i++)
        tensors |= (unsigned)problem_is_shared(problem, i) << i;
    return tensors & tensors_with(problem, 1 << TUNED_ROLE_IN);
}

static gboolean transfer(const Operands *operands, const Problem *problem, unsigned tensors,
                         gboolean inward, GError **error) {
    int status = TUNED_OK;
    for (int i = 0; i < problem->count && operands->placement != PLACE_OWN && !status; i++) {
        const tuned_tensor *copy = &operands->tensors[i], *own = &problem->tensors[i];
        if (copy->type && tensors >> i & 1)
            status = tuned_copy(runner.ctx, inward ? copy : own, inward ? own : copy);
    }
    return accept_status(status ? status : tuned_finish(runner.ctx), error);
}

gboolean operands_write(const Operands *operands, const Problem *problem, unsigned roles,
                        GError **error) {
    return transfer(operands, problem, tensors_with(problem, roles), TRUE, error);
}

gboolean operands_read(const Operands *operands, const Problem *problem, GError **error) {
    return transfer(operands, problem, tensors_with(problem, OUTPUT_ROLES), FALSE, error);
}

tuned_call operands_call(const Operands *operands, const Problem *problem, void *prepared) {
    tuned_call call = problem->trial.call;
    for (int i = 0; i < problem->count; i++)
        call.tensors[i] = operands->tensors[i].type ? &operands->tensors[i] : NULL;
    call.ctx = runner.ctx;
    call.prepared = prepared;
    return call;
}

gboolean operands_prepare(const Operands *operands, const Problem *problem,
                          const VariantEntry *variant, gboolean may_borrow, void **prepared,
                          GError **error) {
    *prepared = NULL;
    if (!variant->prepare)
        return TRUE;
    tuned_call call = operands_call(operands, problem, NULL);
    call.may_borrow = may_borrow;
    enter_phase(PHASE_PREPARE, problem_seconds(problem, 0));
    forget_reason();
    const int status = tuned_execute_prepare(&call, variant->prepare);
    *prepared = status ? NULL : call.prepared;
    return accept_status(status, error);
}

Operands *operands_recover(const Problem *problem, const VariantEntry *variant, void *prepared,
                           GError **error) {
    g_autoptr(Operands) operands = allocate(problem, TUNED_STAGE_PREPARE, PLACE_AT_END, error);
    if (!operands)
        return NULL;
    tuned_call call = operands_call(operands, problem, prepared);
    forget_reason();
    return accept_status(variant->recover(&call), error) ? g_steal_pointer(&operands) : NULL;
}

gboolean operands_try(const Operands *operands, Problem *problem, const VariantEntry *variant,
                      void *prepared, double seconds, double *milliseconds, GError **error) {
    enter_phase(PHASE_RUN, seconds);
    drop_working_memory(runner.ctx);
    forget_reason();
    problem_reset(problem);
    if (!operands_write(operands, problem, OUTPUT_ROLES, error) ||
        !transfer(operands, problem, shared_inputs(problem), TRUE, error))
        return FALSE;
    tuned_call call = operands_call(operands, problem, prepared);
    device_watch_buffers(TRUE);
    const double start = now_ms();
    const int status = tuned_execute(&call, variant->run, runner.place, problem->roles);
    const int finished = tuned_finish(runner.ctx);
    if (milliseconds)
        *milliseconds = now_ms() - start;
    device_watch_buffers(FALSE);
    return accept_status(status ? status : finished, error) &&
           operands_read(operands, problem, error) && problem_verify(problem, error);
}
