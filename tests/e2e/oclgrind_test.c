/* OpenCL variants under Oclgrind. It always exits with 0, so its log is the result. */
#include "tests/support/process.h"
#include "tests/support/sampler.h"
#include "tests/support/toy.h"

#include <criterion/criterion.h>

TestSuite(oclgrind, .init = toy_enter, .fini = toy_leave);

static Worker *simulated_worker(json_t *imitate) {
    Worker *worker = toy_oclgrind("--data-races");
    cr_assert(worker_select(worker, toy_device(worker, "opencl"), 0, imitate, NULL));
    return worker;
}

Test(oclgrind, sees_what_results_do_not_show) {
    json_auto_t *mali = fullest_mali();
    g_autoptr(Worker) worker = simulated_worker(mali);
    toy_expect_checked(worker, toy_opencl(TOY_KERNEL, 16), VERDICT_OK, "");
    cr_assert_str_eq(toy_notices(), "");
    toy_expect(worker, toy_opencl("volatile float unused = x[i];" TOY_KERNEL, 16), VERDICT_OK, "");
    cr_assert(strstr(toy_notices(), "Invalid read"), "%s", toy_notices());
}

Test(oclgrind, every_kind_of_mali_variant_leaves_an_empty_log) {
    skip_under_sanitizers();
    json_auto_t *mali = fullest_mali();
    g_autoptr(Worker) worker = simulated_worker(mali);
    g_autofree char *vocabularies = sample_every_op(worker, mali, 3e4);
    cr_assert(strstr(vocabularies, "portable\n") && strstr(vocabularies, "arm_dot\n") &&
              strstr(vocabularies, "khr_dot\n"));
    cr_assert_str_eq(toy_notices(), "");
}
