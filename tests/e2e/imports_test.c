/* The files of other tuners: Kernel Tuner's caches, CLBlast's results, and problems in the T1
 * format. */
#include "tests/support/session.h"

TestSuite(imports, .init = scratch_enter, .fini = scratch_leave);

#define FIXTURES "cp \"$TUNE_SOURCE\"/tests/fixtures/imports/* . && "

Test(imports, a_cache_can_be_queried_and_replayed) {
    shell_ok(FIXTURES "gzip cache.json && tune import cache.json.gz");
    expect_answer("SELECT DISTINCT target, device, op, shape, template FROM results",
                  "t4,Some GPU,blur,\"x=500,y=300\",blur");
    expect_answer("SELECT status, time_ms, spread, compile_ms FROM results ORDER BY params",
                  "ok,10.0,0.1,30.0\ncompile,,,20.0\nlaunch,,,\nok,4.0,,35.0");
    cr_expect_str_eq(shell_ok("tune export blur --format space | tee blur.csv | sort"),
                     "16,0,10.0\n16,1,\n96,0,\n96,1,4.0\nblock_size_x,use_local,time_ms");
    shell_says("tune replay blur.csv --evals 4 --seed 1 --json", "tried");
}

Test(imports, an_open_cache_gives_its_whole_entries_and_later_the_rest) {
    shell_says(FIXTURES "sed '/^\"16,F/,$d' cache.json | tune import - --csv", "-,0,0");
    shell_says("sed '/^\"16,T/,$d' cache.json | tune import - --csv", "-,1,1");
    shell_says("head -c -100 cache.json | tune import - --csv", "-,2,3");
    expect_answer("SELECT time_ms FROM winners", "10.0");
    shell_says("head -c -3 cache.json | tune import - --csv", "-,1,4");
    shell_says("sed 's/$/\\r/' cache.json | tune import - --csv", "-,0,4");
    expect_answer("SELECT time_ms FROM winners", "4.0");
}

Test(imports, a_damaged_cache_adds_nothing) {
    shell_fails(1, "line 28:", FIXTURES "sed '/^\"16,T/s/\"use/use/' cache.json | tune import -");
    shell_fails(1, "the entry \"96,True\" needs a \"time\"",
                "sed 's/\"time\": 4.0,//' cache.json | tune import -");
    shell_fails(1, "not UTF-8", "iconv -t UTF-16 cache.json | tune import -");
    shell_ok("test ! -e results/tune.db");
}

Test(imports, the_results_of_clblasts_tuners_keep_their_sizes) {
    shell_says(FIXTURES "tune import clblast.json clblast.json --csv",
               "json,3,3\nclblast.json,0,3");
    expect_answer(
        "SELECT device, op, shape, params ->> 'WGS', status, time_ms FROM results ORDER BY 4",
        "Some GPU,Xaxpy,n=4096,64,ok,0.25\nSome GPU,Xaxpy,n=4096,128,ok,0.125\n"
        "Some GPU,Xaxpy,n=4096,2048,launch,");
    shell_fails(1, "result 2 needs", "sed 's/0.125/null/' clblast.json | tune import -");
}

#define MIRROR "tune check --templates mirror --target opencl mirror --params FAULT="

Test(imports, a_problem_with_answers_is_held_to_them_and_bakes) {
    g_autoptr(Outcome) made = shell(FIXTURES "tune new mirror --from mirror.json");
    cr_assert_eq(made->status, 0, "%s", made->err);
    expect_text(made->err, "Left out the compiler options -std=c++11");
    g_autoptr(Outcome) faulty = shell(MIRROR "1 2>&1");
    expect_text(faulty->out, "sums[0]: expected 24.5, got 0.5");
    shell_ok("tune --templates mirror --target opencl mirror --evals 2");
    expect_answer("SELECT params ->> 'FAULT' FROM winners", "0");
    shell_ok("tune bake --templates mirror -o tuned.h && grep tuned_mirror tuned.h");
}

Test(imports, a_c_function_is_held_to_its_default_and_starts_from_a_cache) {
    write_file("their/halve.txt", "void halve(float *x) {\n"
                                  "    for (int i = 0; i < COUNT - (step == 3); i++)\n"
                                  "        x[i] /= 2;\n"
                                  "}\n");
    write_file(
        "their/halve.json",
        "\xef\xbb\xbf{\"ConfigurationSpace\": {\"TuningParameters\": ["
        "{\"Name\": \"step\", \"Values\": \"range(1, 200)\", \"Default\": 2}]},"
        "\"KernelSpecification\": {\"Language\": \"C\", \"KernelName\": \"halve\","
        "\"KernelFile\": \"halve.txt\", \"CompilerOptions\": [\"-DCOUNT=9\"], \"Arguments\": ["
        "{\"Type\": \"float\", \"MemoryType\": \"Vector\", \"Size\": 9, \"FillValue\": 3}]}}");
    write_file("cache.json", "{\"kernel_name\": \"halve\", \"tune_params_keys\": [\"step\"],"
                             "\"cache\": {\"3\": {\"step\": 3, \"time\": 1},");
    shell_ok("tune new halve --from their/halve.json && tune import cache.json && "
             "tune --templates halve --target cpu halve --params isa=scalar --evals 2");
    expect_answer("SELECT params ->> 'step', status FROM results WHERE target = 'cpu' ORDER BY 1",
                  "2,ok\n3,wrong");
}

Test(imports, a_problem_that_cannot_be_built_says_why_and_leaves_nothing) {
    const char *const cases[][2] = {
        {"s/\"OpenCL\"/\"CUDA\"/", "the kernel is in CUDA, and tune builds only OpenCL and C"},
        {"s/mirror.cl/gone.cl/", "KernelFile names gone.cl, which cannot be read"},
        {"s/\"Size\": 64, \"A/\"Size\": 65, \"A/", "DataSource has 64 bytes, and b takes 65"},
        {"s/\"Size\": 64, \"A/\"Size\": \"64 + FAULT\", \"A/", "cannot vary with a parameter"},
        {"s/BinaryRaw/Script/", "Arguments[1].FillType must be one of"},
        {"s,// 2\"},// (i - 5)\"},", "at i = 5 it gives no value"},
        {"s/\"TargetName\": \"sums\"/\"TargetName\": \"scale\"/", "'scale', which is no array"},
        {"s/\"Y\": \"1\"/&,/", "bad.json:15: not JSON"},
        {"s/TuningParameters/Parameters/", "no T1 problem"}};
    shell_fails(1, "`tune new --from`", FIXTURES "tune import mirror.json");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        shell_ok("sed '%s' mirror.json >bad.json", cases[i][0]);
        shell_fails(1, cases[i][1], "tune new mirror --from bad.json");
    }
    shell_ok("test ! -e mirror");
}
