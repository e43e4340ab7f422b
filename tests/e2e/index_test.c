/* The programs of fixtures/index, on a baked header. */
#include "tests/support/ledger.h"
#include "tests/support/process.h"

#include <criterion/criterion.h>

TestSuite(index, .init = scratch_enter, .fini = scratch_leave);

#define FIXTURES "\"$TUNE_SOURCE/tests/fixtures/index\""
#define SEED "${TUNE_TEST_SEED:-1}"

#ifdef __x86_64__
#define VECTORS "avx2"
#else
#define VECTORS "neon"
#endif

static void build(const char *selection, const char *sanitizers) {
    shell_ok("tune bake --untuned knn --isa scalar," VECTORS " %s", selection);
    shell_ok("gcc -std=c11 -fsanitize=%s -fno-sanitize-recover=all " STRICT FIXTURES
             "/*.c -o use -lm -pthread",
             sanitizers);
}

Test(index, stays_exact_and_whole_through_changes_failures_kills_and_damage) {
    build("", "address,undefined");
    shell_says("./use histories " SEED " 30 " VECTORS " scalar >lived && wc -w <lived", "9");
    shell_ok("./use failures cpu && ./use kills && ./use damage " SEED
             " ${TUNE_TEST_MUTANTS:-1000}");

    shell_ok("umask 027 && ./use sample " FIXTURES "/version-1.tuned new.tuned");
    shell_says("stat -c %a new.tuned", "640");
    shell_ok("chmod 604 new.tuned && ln -s new.tuned link && ./use sample link link");
    shell_says("test -L link && stat -c %a new.tuned", "604");
    shell_fails(1, "pipe cannot be written", "mkfifo pipe && ./use sample link pipe");
}

/* PoCL's own leaks are not the header's, and it builds far sooner if no stacks are kept. */
static void live_on_a_device(const char *selection, const char *kinds) {
    build(selection, "address,undefined");
    shell_says("ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0:quarantine_size_mb=8 "
               "./use histories " SEED " 15 opencl cpu >lived && wc -w <lived",
               kinds);
}

Test(index, one_type_of_rows_stays_exact_on_a_device) {
    live_on_a_device("--target opencl --only metric=cosine", "1");
}

Test(index, every_type_of_rows_stays_exact_on_a_device) {
    skip_unless_named();
    live_on_a_device("--target opencl", "3");
}

Test(index, threads_search_while_it_changes) {
    build("--only metric=cosine", "thread");
    shell_ok(UNDER_TSAN("./use threads cpu"));
}
