/* Runs programs as a user would, each test in a scratch folder of its own. */
#ifndef TESTS_SUPPORT_PROCESS_H
#define TESTS_SUPPORT_PROCESS_H

#include <glib.h>

typedef struct {
    int status; /* the exit code, or 128 + the signal */
    char *out;
    char *err;
} Outcome;

void outcome_free(Outcome *outcome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outcome, outcome_free)

/* Suite fixtures: make a scratch folder the current one, and remove it. In between, the `tune`
 * under test is first on PATH, $TUNE_SOURCE is the project's root and $TUNE_BUILD its build. */
void scratch_enter(void);
void scratch_leave(void);

/* For slow tests of code that the sanitizers do not instrument: kernels, and arm64 builds. */
void skip_under_sanitizers(void);

/* Runs a command line through sh. */
Outcome *shell(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The same, but fails the test unless the command succeeds. Returns its trimmed stdout, which
 * lives until scratch_leave. */
const char *shell_ok(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Fails the test unless `command` exits with `status` and says `message` on stderr. */
void shell_fails(int status, const char *message, const char *command);

/* Fails the test unless `command` succeeds and says `words` on stdout. */
void shell_says(const char *command, const char *words);

/* Shell that waits, for a minute or more, until a command succeeds. */
#define UNTIL(command) "for _ in $(seq 1200); do " command " && break; sleep 0.05; done; "

/* TSan cannot place its shadow under the address randomisation of newer kernels. */
#define UNDER_TSAN(command) "if setarch -R true; then setarch -R " command "; else " command "; fi"

/* Fails the test unless `command` comes to succeed. */
void shell_await(const char *command);

/* Starts a program in the background. It dies with the test. */
GPid shell_start(const char *command);

/* Writes a file, and the folders above it. */
void write_file(const char *path, const char *text);

/* For a test that does not fit in the time of a run of all suites. */
void skip_unless_named(void);

#endif
