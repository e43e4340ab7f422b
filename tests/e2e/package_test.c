/* What is installed, and projects that use it. tests/bench/header/package.sh does the rest. */
#include "tests/support/ledger.h"
#include "tests/support/process.h"
#include "tuner/terminal/cli.h"

#include <criterion/criterion.h>

TestSuite(package, .init = scratch_enter, .fini = scratch_leave);

Test(package, the_example_project_builds_against_the_deb_and_serves_an_ffi) {
    /* Finding the libraries' packages takes most of cpack's time, and is not under test here.
     * Under any generator but Ninja it would also rebuild the project first. */
    shell_ok("cpack --config \"$TUNE_BUILD/CPackConfig.cmake\" -B deb -D CPACK_STRIP_FILES=OFF "
             "-D CPACK_DEBIAN_PACKAGE_SHLIBDEPS=OFF -D CPACK_CMAKE_GENERATOR=Ninja "
             "&& dpkg-deb -x deb/tune_*.deb root");
    shell_ok("cp -r root/usr/share/doc/tune/examples/consumer 'my project'");
    ledger_one_winner("cpu", ledger_local_device("simd"), "knn", "metric=l2", "{}", 1);
    shell_ok("root/usr/bin/tune export > 'my project/kernels.jsonl'");
    shell_ok("cmake -S 'my project' -B build -DCMAKE_PREFIX_PATH=\"$PWD/root/usr\" "
             "-DRESULTS=kernels.jsonl -DCMAKE_C_FLAGS='-O0 -ffast-math' && cmake --build build");
    cr_assert(strstr(shell_ok("build/classify"), "256 of 256"));
    cr_assert_str_eq(shell_ok("cc -E -P build/shared_kernels_baked/tuned.h | "
                              "luajit 'my project/nearest.lua' build/libshared_kernels.so"),
                     "corner 2, at a squared distance of 0.125");
}

static const char *complete(const char *words, const char *previous, const char *current) {
    return shell_ok("bash -c '. root/share/bash-completion/completions/tune; "
                    "COMP_WORDS=(tune %s \"%s\"); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); "
                    "_tune tune \"%s\" %s; echo \"${COMPREPLY[*]}\"'",
                    words, current, current, previous);
}

Test(package, the_man_page_and_completion_know_the_commands) {
    shell_ok("cmake --install \"$TUNE_BUILD\" --prefix root");
    for (const Command *const *command = cli_commands; *command; command++)
        if ((*command)->summary)
            shell_ok("grep -qw %s root/share/man/man1/tune.1", (*command)->name);
    shell_ok("for option in $(tune help tune | grep -oE '^  --[a-z-]+'); do "
             "tr -d '\\\\' < root/share/man/man1/tune.1 | grep -qe $option || exit 1; done");
    cr_assert_str_eq(complete("", "tune", "bak"), "bake");
    cr_assert_str_eq(complete("", "tune", "--bud"), "--budget");
    cr_assert_str_eq(complete("bake", "bake", "--pre"), "--prefix");
    cr_assert_str_eq(complete("run", "run", "kn"), "knn");
    cr_assert_str_eq(complete("--target", "--target", "mali"), "mali-g610");
    cr_assert_str_eq(complete("--target cpu", "cpu", "kn"), "knn");
}
