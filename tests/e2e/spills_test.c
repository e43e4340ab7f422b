/* Every op's default and starting points for the Mali, through Mesa's compiler. */
#include "runtime/machine/json.h"
#include "tests/support/inspect.h"
#include "tuner/workload/requests.h"

TestSuite(spills, .init = scratch_enter, .fini = scratch_leave);

static void expect_no_spills(const char *options) {
    skip_under_sanitizers();
    g_autoptr(Outcome) outcome = shell("tune inspect --target mali-g610 --json %s", options);
    json_auto_t *rows = inspected_rows(outcome);
    cr_expect_eq(outcome->status, 0, "%s", outcome->err);
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        const json_t *spills = json_object_get(row, "spills");
        g_autofree char *params =
            request_params_text(member_text(row, "template"), json_object_get(row, "params"));
        cr_expect(json_is_integer(spills) && json_integer_value(spills) == 0,
                  "the kernel %s spills: tune inspect %s --target mali-g610 --shape %s --params %s",
                  member_text(row, "kernel"), member_text(row, "op"), member_text(row, "shape"),
                  params);
    }
}

Test(spills, the_defaults_build_and_keep_their_values_in_registers) {
    expect_no_spills("knn qgemv gemm gemm_prepared geam reduce");
}

Test(spills, so_do_all_starting_points) {
    skip_unless_named();
    expect_no_spills("--starts");
}
