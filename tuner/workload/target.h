/* Targets: the profiles in templates/targets/, and the devices that they stand for. */
#ifndef TUNER_WORKLOAD_TARGET_H
#define TUNER_WORKLOAD_TARGET_H

#include "db/store.h"
#include "generator/generator.h"
#include "runtime/client/worker.h"
#include "runtime/server/records.h"

typedef struct {
    json_t *record; /* as generator/lua/ops/targets.lua describes it; owns the rest */
    const char *name, *summary;
    gboolean is_opencl;
    gboolean is_one_model; /* its devices are the same hardware, whatever drivers call them */
    json_t *match;         /* how a header knows them, or NULL */
    json_t *shapes;        /* the texts of its default shapes by op, or NULL */
    json_t *stand_ins;     /* its device's facts under each driver, or NULL */
    json_t *inspector;     /* the tool that `tune inspect` uses and its settings, or NULL */
} Profile;

Profile *target_profile(Generator *generator, const char *name, GError **error);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

typedef struct {
    char *name;
    Profile *profile;
    Facts device; /* its facts have the profile's starting points */
} Target;

void target_free(Target *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, target_free)

/* Finds the profile's device on the worker's machine. If it is absent the error, a
 * G_IO_ERROR_NOT_FOUND, lists what is there. */
Target *target_resolve(Generator *generator, Worker *worker, const char *name, GError **error);

/* Selects the target's device on the worker, with `threads` (0 for all) if it is a processor, and
 * says how times are then taken. The setup borrows from `target` and `strings`. */
gboolean target_select(Target *target, Worker *worker, int threads, GStringChunk *strings,
                       StoreSetup *setup, GError **error);

/* Records a command's work on the selected target. */
StoreId target_add_run(const Target *target, Worker *worker, Store *store, StoreRun run,
                       GError **error);

/* The facts that the profile has for its device, if `failure` says that it is absent; or NULL. */
json_t *target_stand_ins(const Profile *profile, const GError *failure);

/* The facts of the profile's stand-in with this label, or of its first. JSON null if it has none.
 */
json_t *target_stand_in(Generator *generator, const char *name, const char *driver, GError **error);

/* The facts to generate variants for, when none is to run: those of the stand-in for `driver`,
 * or without one those of the target's device, or of its first stand-in where that is absent. */
json_t *target_facts(Generator *generator, const WorkerOptions *remote, const char *name,
                     const char *driver, GError **error);

/* The shapes (Shape *) that a profile tunes `op` on when none is given. */
GPtrArray *target_shapes(Generator *generator, const Profile *profile, const Op *op,
                         GError **error);

#endif
