#include "tests/support/process.h"

#include <criterion/criterion.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static char *scratch;
static GStringChunk *outputs;

void outcome_free(Outcome *outcome) {
    g_free(outcome->out);
    g_free(outcome->err);
    g_free(outcome);
}

static Outcome *run_line(const char *line) {
    const char *argv[] = {"/bin/sh", "-c", line, NULL};
    Outcome *outcome = g_new0(Outcome, 1);
    int status = 0;
    cr_assert(g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_DEFAULT, NULL, NULL, &outcome->out,
                           &outcome->err, &status, NULL));
    outcome->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return outcome;
}

/* Compiling is most of the tests' work, and they compile much the same. */
static void share_builds(void) {
    g_setenv("TUNE_TEST_CACHE", TUNE_BINARY_DIR "/cache", FALSE);
    g_autofree char *kernels = g_build_filename(g_getenv("TUNE_TEST_CACHE"), "pocl", NULL);
    g_mkdir_with_parents(kernels, 0700);
    g_setenv("POCL_CACHE_DIR", kernels, TRUE);
    /* PoCL then builds a kernel once for all sizes of work-group, and does not vectorise it. */
    g_setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", FALSE);
    g_setenv("POCL_WORK_GROUP_METHOD", "loops", FALSE);
}

void scratch_enter(void) {
    scratch = g_dir_make_tmp("tune-test-XXXXXX", NULL);
    cr_assert(scratch && g_chdir(scratch) == 0);
    outputs = g_string_chunk_new(256);
    g_autofree char *folder = g_path_get_dirname(TUNE_EXECUTABLE);
    g_autofree char *path = g_strconcat(
        folder, ":" TUNE_SOURCE_DIR "/tests/support/compilers:", g_getenv("PATH"), NULL);
    g_autofree char *cache = g_build_filename(scratch, ".cache", NULL);
    g_setenv("PATH", path, TRUE);
    g_setenv("XDG_CACHE_HOME", cache, TRUE);
    g_setenv("TUNE_SOURCE", TUNE_SOURCE_DIR, TRUE);
    g_setenv("TUNE_BUILD", TUNE_BINARY_DIR, TRUE);
    g_unsetenv("TUNE_DB");
    share_builds();
    /* Tests assert no times, so they need not wait for one another's turn at the machine. */
    g_autofree char *lock = g_build_filename(scratch, ".lock", NULL);
    g_setenv("TUNE_LOCK", lock, TRUE);
}

void scratch_leave(void) {
    g_autofree char *quoted = g_shell_quote(scratch);
    outcome_free(shell("cd / && rm -rf %s", quoted));
    g_clear_pointer(&scratch, g_free);
    g_clear_pointer(&outputs, g_string_chunk_free);
}

void skip_under_sanitizers(void) {
#ifdef __SANITIZE_ADDRESS__
    cr_skip_test("the plain build runs this, and sanitizers do not reach what it tests");
#endif
}

Outcome *shell(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return run_line(line);
}

const char *shell_ok(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(Outcome) outcome = run_line(line);
    cr_assert_eq(outcome->status, 0, "`%s` exited with %d:\n%s%s", line, outcome->status,
                 outcome->out, outcome->err);
    return g_string_chunk_insert(outputs, g_strstrip(outcome->out));
}

void shell_fails(int status, const char *message, const char *command) {
    g_autoptr(Outcome) outcome = run_line(command);
    cr_assert_eq(outcome->status, status, "`%s` exited with %d:\n%s", command, outcome->status,
                 outcome->err);
    cr_assert(strstr(outcome->err, message), "`%s` did not say \"%s\" but:\n%s", command, message,
              outcome->err);
}

void shell_says(const char *command, const char *words) {
    const char *output = shell_ok("%s", command);
    cr_assert(strstr(output, words), "`%s` did not say \"%s\" but:\n%s", command, words, output);
}

void shell_await(const char *command) {
    shell_ok(UNTIL("%s") "%s", command, command);
}

static void die_with_the_test(G_GNUC_UNUSED void *data) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

GPid shell_start(const char *command) {
    g_autofree char *line = g_strconcat("exec ", command, NULL);
    const char *argv[] = {"/bin/sh", "-c", line, NULL};
    GPid pid;
    cr_assert(g_spawn_async(NULL, (char **)argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD, die_with_the_test,
                            NULL, &pid, NULL));
    return pid;
}

void write_file(const char *path, const char *text) {
    g_autofree char *folder = g_path_get_dirname(path);
    cr_assert_eq(g_mkdir_with_parents(folder, 0700), 0);
    cr_assert(g_file_set_contents(path, text, -1, NULL));
}

void skip_unless_named(void) {
    if (!g_getenv("TUNE_TEST_NAMED"))
        cr_skip_test("it is slow; name its suite to `./setup test`");
}
