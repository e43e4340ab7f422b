/* For tests of `tune --target`, on the op `twice` in tests/fixtures/session/. */
#ifndef TESTS_SUPPORT_SESSION_H
#define TESTS_SUPPORT_SESSION_H

#include "tests/support/process.h"

#include <criterion/criterion.h>

#define FIXTURE(name) " --templates \"$TUNE_SOURCE/tests/fixtures/session/" name "\" "
#define SOUND FIXTURE("sound")
#define PLANTED SOUND FIXTURE("planted")
#define LOADED SOUND FIXTURE("loaded")
#define ENDLESS PLANTED FIXTURE("endless") "--params template=many,faults=0 "
#define TWICE "tune --target cpu twice "

/* The rows that a query gives in the default database, a line each, with commas between values. */
#define ask(query)                                                                                 \
    shell_ok("tune sql --csv \"%s\" >answer && tail -n +2 answer | tr -d '\\r'", query)

#define expect_answer(query, answer)                                                               \
    cr_expect_str_eq(ask(query), answer, "%s gave:\n%s", query, ask(query))

#define count_results() ((int)g_ascii_strtoll(ask("SELECT count(*) FROM results"), NULL, 10))

#define expect_text(text, part)                                                                    \
    do {                                                                                           \
        const char *const whole = (text);                                                          \
        cr_expect(strstr(whole, part), "no \"%s\" in:\n%s", part, whole);                          \
    } while (0)

/* For a command that needs a board to be absent, even where the tests run on one. */
#define NO_BOARD "OCL_ICD_VENDORS=pocl.icd TUNE_SYSTEM_ROOT=$PWD "

/* Shell that succeeds if an SQL condition holds over the results. */
#define RESULTS_HAVE(condition)                                                                    \
    "tune sql --csv \"SELECT " condition " FROM results\" 2>&1 | grep -q ^1"

#endif
