/* Compiles fragments into shared objects, with the flags that users will build them with. */
#ifndef RUNTIME_COMPILE_COMPILE_H
#define RUNTIME_COMPILE_COMPILE_H

#include <glib.h>

/* Generous, because Mali drivers have taken minutes over one kernel. */
#define DEFAULT_COMPILE_SECONDS 300.0

/* Compiles `source`, which follows fragment.h, into a shared object that appears at `path` whole
 * or not at all. `cc` may be NULL. The compiler's words are in the error. */
gboolean compile_library(const char *cc, const char *source, const char *path, GError **error);

typedef struct Compiler Compiler;

/* `cc`, else $CC, else cc, working in `folder`. Once `abandoned` (or NULL) returns TRUE, work in
 * progress is killed and fails. */
Compiler *compiler_new(const char *cc, const char *folder, gboolean (*abandoned)(void),
                       GError **error);
void compiler_free(Compiler *compiler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Compiler, compiler_free)

/* Its version, target and flags on one line, and the target alone, such as aarch64-linux-gnu. */
const char *compiler_identity(const Compiler *compiler);
const char *compiler_target(const Compiler *compiler);

typedef struct {
    const char *shared; /* comes first, once in a file for all units with this pointer; or NULL */
    const char *text;
    /* The outcome: a library's name in the folder, or else a log. The caller frees both. */
    char *library;
    char *log;
    double milliseconds;
} CompileUnit;

typedef struct {
    CompileUnit *units;
    size_t count;
    gboolean alone;     /* each in a library of its own, linked as it would ship */
    double seconds;     /* the limit for one unit */
    const char *prefix; /* of the libraries' names */
} CompileBatch;

/* Builds the units on all cores. An error is the machine's fault, not a unit's. */
gboolean compiler_build(Compiler *compiler, const CompileBatch *batch, GError **error);

#endif
