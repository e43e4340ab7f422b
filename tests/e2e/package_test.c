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
    shell_ok("sed '/^#include/d' build/shared_kernels_baked/tuned.h | cc -E -P - > tuned.i");
    const char *const programs[] = {"luajit 'my project/nearest.lua'",
                                    "/usr/bin/python3 'my project/nearest.py'"};
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
        cr_assert_str_eq(shell_ok("%s build/libshared_kernels.so < tuned.i", programs[i]),
                         "corner 2, at a squared distance of 0.125");
}

/* The `tune` under test bakes, which spares building the fetched one. */
Test(package, a_project_without_c_can_fetch_tune) {
    write_file("main.cpp", "#include \"tuned.h\"\n"
                           "int main() { tuned_ctx *ctx; return tuned_open(&ctx, nullptr); }\n");
    write_file("CMakeLists.txt",
               "cmake_minimum_required(VERSION 3.22)\n"
               "project(App LANGUAGES CXX)\n"
               "include(FetchContent)\n"
               "FetchContent_Declare(Tune SOURCE_DIR $ENV{TUNE_SOURCE})\n"
               "FetchContent_MakeAvailable(Tune)\n"
               "tune_add_library(kernels UNTUNED OPS reduce ONLY kind=min type=f32 ISAS scalar)\n"
               "add_executable(app main.cpp)\n"
               "target_link_libraries(app PRIVATE kernels)\n");
    shell_ok("cmake -B build -DTUNE_EXECUTABLE=\"$(command -v tune)\" && "
             "cmake --build build --target app && build/app");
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
