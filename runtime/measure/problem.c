#include "runtime/measure/problem.h"

#include "runtime/measure/cache.h"
#include "runtime/measure/device.h"
#include "runtime/measure/guard.h"

#include <math.h>

enum { REFERENCE_SECONDS = 600, MAX_REMEMBERED_OUTPUT = 64 << 20 };

static GBytes *users_data(const Problem *problem, int index) {
    return g_hash_table_lookup(runner.data, problem->spec.tensors[index].data);
}

gboolean problem_is_shared(const Problem *problem, int index) {
    for (int i = 0; i < problem->count; i++)
        if (i != index && problem->owners[i] == problem->owners[index])
            return TRUE;
    return FALSE;
}

void problem_announce(const Problem *problem, const char *circumstances) {
    const TensorSpec *specs = problem->spec.tensors;
    g_autoptr(GString) where = g_string_new(problem->spec.name);
    g_string_append_printf(where, " %s", problem->spec.text);
    if (problem->trial.pattern)
        g_string_append_printf(where, ", data pattern %d", problem->trial.pattern);
    for (int i = 0; i < problem->count; i++)
        if (specs[i].shares >= 0)
            g_string_append_printf(where, ", %s in place of %s", specs[i].name,
                                   specs[specs[i].shares].name);
    if (circumstances)
        g_string_append_printf(where, ", %s", circumstances);
    g_strlcpy(runner.watch->where, where->str, sizeof runner.watch->where);
}

static gboolean refuse(const Problem *problem, const char *reason, GError **error) {
    return worker_fail(error, WORKER_ERROR_PROBLEM, "%s %s: %s", problem->spec.name,
                       problem->spec.text, reason);
}

/* Sizes are summed in floating point, where they cannot overflow. */
static gboolean describe_tensors(Problem *problem, GError **error) {
    double needed = 0;
    for (int i = 0; i < problem->count; i++) {
        tuned_tensor *tensor = &problem->tensors[i];
        const tuned_role role = problem->spec.tensors[i].role;
        problem->op->describe(problem->trial.call.shape, i, tensor);
        double bytes = (double)tuned_type_size(tensor->type);
        for (int axis = 0; axis < tensor->rank; axis++)
            bytes *= tensor->dims[axis] < 0 ? INFINITY : (double)tensor->dims[axis];
        GBytes *data = users_data(problem, i);
        if (data && (double)g_bytes_get_size(data) != bytes)
            return refuse(problem,
                          "the data is not of this shape; give with --shape any size that is not "
                          "an axis of a file",
                          error);
        GBytes *answer = g_hash_table_lookup(runner.data, problem->spec.tensors[i].answer);
        if (answer && (double)g_bytes_get_size(answer) != bytes)
            return refuse(problem, "the answers are not of this shape", error);
        problem->trial.answers[i] = answer ? g_bytes_get_data(answer, NULL) : NULL;
        problem->has_answers |= answer != NULL;
        problem->roles[i] = role;
        problem->bytes += bytes;
        problem->prepared_bytes += role == TUNED_ROLE_PREPARE ? bytes : 0;
        /* A layout, a device and an in-out tensor's first state each hold a copy. */
        const gboolean copied =
            role == TUNED_ROLE_PREPARE || role == TUNED_ROLE_INOUT || runner.device->shared_memory;
        needed += bytes * (1 + copied + (data != NULL));
    }
    const gboolean on_card =
        runner.place == TUNED_DEVICE && problem->bytes > (double)runner.device->memory;
    if (needed <= 0.9 * (double)runner.memory && !on_card)
        return TRUE;
    g_autofree char *reason =
        g_strdup_printf("too large: it needs %.3g GB of memory and the %s has %.3g GB",
                        (on_card ? problem->bytes : needed) / 1e9, on_card ? "device" : "machine",
                        (double)(on_card ? runner.device->memory : runner.memory) / 1e9);
    return refuse(problem, reason, error);
}

/* Tensors that start at the same address have the memory of the largest. */
static void find_owners(Problem *problem) {
    const TensorSpec *specs = problem->spec.tensors;
    for (int i = 0; i < problem->count; i++) {
        const int input = specs[i].shares < 0 ? i : specs[i].shares;
        int owner = input;
        for (int other = 0; other < problem->count; other++)
            if (specs[other].shares == input &&
                tuned_size(&problem->tensors[other]) > tuned_size(&problem->tensors[owner]))
                owner = other;
        problem->owners[i] = owner;
    }
}

static gboolean describe(Problem *problem, const ProblemSpec *spec, GError **error) {
    enter_phase(PHASE_FILL, REFERENCE_SECONDS);
    problem->spec = *spec;
    problem->count = spec->tensor_count;
    problem->trial =
        (tuned_trial){.call.ctx = runner.ctx, .seed = spec->seed, .pattern = spec->pattern};
    memcpy(problem->trial.call.shape, spec->shape, sizeof spec->shape);
    problem_announce(problem, NULL);

    g_autoptr(GError) cause = NULL;
    if (!(problem->op = load_entry(spec->op, &cause)))
        return refuse(problem, cause->message, error);
    const char *reason = "invalid shape";
    if (problem->op->validate(spec->shape, TUNED_STAGE_RUN, &reason) != TUNED_OK)
        return refuse(problem, reason, error);
    if (!describe_tensors(problem, error))
        return FALSE;
    find_owners(problem);
    return TRUE;
}

gboolean problem_admit(const ProblemSpec *spec, GError **error) {
    return describe(&(Problem){0}, spec, error);
}

/* Asks the op's own contract, with made-up addresses that lie far apart unless they are shared. */
static gboolean allows_sharing(Problem *problem) {
    const TensorSpec *specs = problem->spec.tensors;
    tuned_call call = problem->trial.call;
    for (int i = 0; i < problem->count; i++) {
        const tuned_tensor *input = &problem->tensors[MAX(specs[i].shares, 0)];
        tuned_tensor *tensor = &problem->tensors[i];
        /* Two that are both read can be filled alike only if they are alike. */
        if (specs[i].shares >= 0 && problem->roles[i] != TUNED_ROLE_OUT &&
            (tensor->type != input->type || tuned_size(tensor) != tuned_size(input)))
            return FALSE;
        tensor->data = GSIZE_TO_POINTER((gsize)(problem->owners[i] + 1) << 48);
        call.tensors[i] = tensor;
    }
    const char *reason;
    return problem->op->bind(&call, TUNED_STAGE_RUN, &reason) != TUNED_ERROR_OVERLAP;
}

double problem_size(const ProblemSpec *spec) {
    Problem problem = {0};
    return describe(&problem, spec, NULL) && allows_sharing(&problem) ? problem.bytes : -1;
}

void problem_free(Problem *problem) {
    for (int i = 0; i < problem->count; i++) {
        guard_free(problem->tensors[i].data);
        guard_free(problem->initial[i].data);
        g_clear_pointer(&problem->passed[i], g_bytes_unref);
    }
    tuned_dealloc(runner.ctx, problem->trial.memo);
    g_free(problem->key);
    g_free(problem);
}

static gboolean allocate(Problem *problem, tuned_tensor *tensor, int index, GError **error) {
    tensor->data =
        guard_alloc(tuned_size(tensor), GUARD_ALIGNED, problem->spec.tensors[index].name);
    return tensor->data || refuse(problem, "too large for the memory that is free", error);
}

static gboolean fill(Problem *problem, GError **error) {
    const TensorSpec *specs = problem->spec.tensors;
    cache_make_room(problem->bytes);
    enter_phase(PHASE_FILL, REFERENCE_SECONDS);
    for (int i = 0; i < problem->count; i++) {
        if (!allocate(problem, &problem->tensors[i], i, error))
            return FALSE;
        problem->trial.call.tensors[i] = &problem->tensors[i];
    }
    problem->op->fill(&problem->trial);
    for (int i = 0; i < problem->count; i++)
        if (specs[i].shares >= 0 && problem->roles[i] != TUNED_ROLE_OUT)
            memcpy(problem->tensors[i].data, problem->tensors[specs[i].shares].data,
                   tuned_size(&problem->tensors[i]));
    for (int i = 0; i < problem->count; i++) {
        tuned_tensor *tensor = &problem->tensors[i];
        const gboolean unread =
            specs[i].read_if >= 0 && problem->trial.call.scalars[specs[i].read_if] == 0;
        problem->transfers[i] = unread ? TUNED_ROLE_OUT : problem->roles[i];
        GBytes *data = users_data(problem, i);
        problem->trial.is_users_data |= data && !problem->has_answers;
        if (data && tuned_size(tensor))
            memcpy(tensor->data, g_bytes_get_data(data, NULL), tuned_size(tensor));
        if (problem->roles[i] == TUNED_ROLE_INOUT) {
            problem->initial[i] = *tensor;
            if (!allocate(problem, &problem->initial[i], i, error))
                return FALSE;
            memcpy(problem->initial[i].data, tensor->data, tuned_size(tensor));
            problem->trial.initial[i] = &problem->initial[i];
            guard_make_read_only(problem->initial[i].data);
        } else if (problem->roles[i] != TUNED_ROLE_OUT) {
            guard_make_read_only(tensor->data);
        }
    }
    return TRUE;
}

static char *make_key(const ProblemSpec *spec) {
    GString *key = g_string_new(spec->op.symbol);
    g_string_append_printf(key, " %d %" G_GUINT64_FORMAT, spec->pattern, spec->seed);
    for (int i = 0; i < TUNED_MAX_FIELDS; i++)
        g_string_append_printf(key, " %" G_GINT64_FORMAT, spec->shape[i]);
    for (const TensorSpec *tensor = spec->tensors; tensor < spec->tensors + spec->tensor_count;
         tensor++)
        g_string_append_printf(key, " %s,%d,%s,%s,%d,%d", tensor->name, tensor->role, tensor->data,
                               tensor->answer, tensor->read_if, tensor->shares);
    return g_string_free(key, FALSE);
}

Problem *problem_new(const ProblemSpec *spec, GError **error) {
    g_autoptr(Problem) problem = g_new0(Problem, 1);
    if (!describe(problem, spec, error) || !fill(problem, error))
        return NULL;
    static guint64 fillings;
    problem->key = g_strdup_printf("%" G_GUINT64_FORMAT, ++fillings);
    return g_steal_pointer(&problem);
}

Problem *problem_get(const ProblemSpec *spec, GError **error) {
    g_autofree char *key = make_key(spec);
    Problem *problem = cache_find(key);
    if (problem)
        problem_announce(problem, NULL);
    else if ((problem = problem_new(spec, error)))
        cache_add(key, problem, (GDestroyNotify)problem_free);
    return problem;
}

void problem_reset(Problem *problem) {
    for (int i = 0; i < problem->count; i++) {
        const tuned_tensor *tensor = &problem->tensors[i];
        if (problem->roles[i] == TUNED_ROLE_OUT)
            poison(tensor->data, tuned_size(tensor));
        if (problem->roles[i] == TUNED_ROLE_INOUT)
            memcpy(tensor->data, problem->initial[i].data, tuned_size(tensor));
    }
}

/* Variants often agree to the bit, and comparing is far cheaper than the reference. */
static gboolean has_passed_before(const Problem *problem) {
    for (int i = 0; i < problem->count; i++) {
        const size_t size = tuned_size(&problem->tensors[i]);
        if (problem->roles[i] >= TUNED_ROLE_OUT &&
            (!problem->passed[i] || (size && memcmp(g_bytes_get_data(problem->passed[i], NULL),
                                                    problem->tensors[i].data, size) != 0)))
            return FALSE;
    }
    return TRUE;
}

static void remember_outputs(Problem *problem) {
    for (int i = 0; i < problem->count; i++) {
        const size_t size = tuned_size(&problem->tensors[i]);
        g_clear_pointer(&problem->passed[i], g_bytes_unref);
        void *copy = problem->roles[i] >= TUNED_ROLE_OUT && size <= MAX_REMEMBERED_OUTPUT
                         ? guard_alloc(size, GUARD_ALIGNED, "an earlier result")
                         : NULL;
        if (copy)
            problem->passed[i] = g_bytes_new_with_free_func(
                memcpy(copy, problem->tensors[i].data, size), size, guard_free, copy);
    }
}

gboolean problem_verify(Problem *problem, GError **error) {
    if (!device_verify(error) || !guard_verify(error))
        return FALSE;
    if (has_passed_before(problem))
        return TRUE;
    enter_phase(PHASE_CHECK, REFERENCE_SECONDS);
    problem->trial.message[0] = '\0';
    const int status = problem->op->check(&problem->trial);
    if (status == TUNED_ERROR_MEMORY)
        return refuse(problem, "no memory for the reference", error);
    if (status == TUNED_ERROR_NO_TARGET) {
        const char *cause = tuned_reason(runner.ctx);
        g_autofree char *reason =
            g_strdup_printf("no variant can be judged, as %s%s%s", problem->trial.message,
                            *cause ? ": " : "", cause);
        return refuse(problem, reason, error);
    }
    if (status == TUNED_ERROR_ARGUMENT && problem->trial.is_users_data) {
        g_autofree char *reason = g_strdup_printf(
            "no variant can be judged on this data: %s; give --data values of ordinary size",
            problem->trial.message);
        return refuse(problem, reason, error);
    }
    if (status != TUNED_OK)
        return reject(error, VERDICT_WRONG, "%s", problem->trial.message);
    remember_outputs(problem);
    return TRUE;
}

double problem_seconds(const Problem *problem, double slow_ms) {
    const double given = runner.request->run_timeout;
    if (given > 0)
        return given;
    /* PoCL generates code at a kernel's first launch. */
    const double base = runner.place == TUNED_HOST ? 5 : runner.device->is_cpu ? 60 : 30;
    /* Rates that even scalar code under an emulator exceeds. */
    const double crawl = problem->spec.flops / 2e7 + problem->bytes / 1e7;
    return base + (slow_ms > 0 ? fmin(crawl, 20 * slow_ms / 1000 + problem->bytes / 1e8) : crawl);
}
