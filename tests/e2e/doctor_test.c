/* `tune doctor` names each cause of a missing device, with its fix. */
#include "tests/support/board.h"
#include "tests/support/process.h"
#include "tests/support/toy.h"

#include <criterion/criterion.h>

TestSuite(doctor, .init = toy_enter, .fini = toy_leave);

/* Root may open anything unless it gives up the capability. */
#define AS_A_USER                                                                                  \
    "$([ $(id -u) = 0 ] && echo setpriv --bounding-set=-dac_override --inh-caps=-dac_override)"
#define LISTING "find board -printf '%p %m %s %T@\\n' | sort"
#define PANTHOR "cd board; mv sys/bus/platform/drivers/mali sys/bus/platform/drivers/panthor; "

static void expect_finding(const char *damage, int status, const char *finding, const char *fix) {
    shell_ok("rm -rf board");
    board_create();
    shell_ok("%s", damage);
    const char *before = shell_ok("%s", LISTING);
    g_autoptr(Outcome) outcome = shell(AS_A_USER " tune doctor");
    const char *found = strstr(outcome->out, finding);
    cr_assert(found && strstr(found, fix), "after `%s`:\n%s%s", damage, outcome->out, outcome->err);
    cr_assert_eq(outcome->status, status, "after `%s`:\n%s", damage, outcome->out);
    cr_assert_str_eq(shell_ok("%s", LISTING), before);
}

Test(doctor, finds_why_there_is_no_mali) {
    g_setenv("OCL_ICD_VENDORS", "board/etc/OpenCL/vendors", TRUE);
    g_unsetenv("RUSTICL_ENABLE");
    expect_finding("rm board/etc/OpenCL/vendors/mali.icd", 1, "no vendor file such as mali.icd",
                   "echo '/usr/lib/aarch64-linux-gnu/libmali.so.1' | sudo tee");
    expect_finding("rm board/usr/lib/*/libmali.so.1", 1, "which does not exist", "Install");
    expect_finding("chmod 0 board/dev/mali0", 1, "may not open /dev/mali0", "usermod -aG video");
    expect_finding("rm board/lib/firmware/*", 1, "mali_csffw.bin, is missing", "/lib/firmware");
    expect_finding("rm -r board/sys/bus/platform/drivers board/dev", 1, "no kernel driver",
                   "dmesg");
    expect_finding(PANTHOR, 1, "bound to Panthor, which it cannot use", "Rusticl");
    expect_finding(PANTHOR, 1, "Rusticl hides the GPU", "export RUSTICL_ENABLE=panfrost");
    expect_finding(PANTHOR "mkdir dev/dri; install -m0 /dev/null dev/dri/renderD128", 1,
                   "may not open /dev/dri/renderD128", "usermod -aG render");
}

Test(doctor, says_which_mesa_is_needed) {
    g_setenv("OCL_ICD_VENDORS", "board/etc/OpenCL/vendors", TRUE);
    g_setenv("RUSTICL_ENABLE", "panfrost", TRUE);
    expect_finding(PANTHOR, 1, "Rusticl is not installed", "Mesa 25.2 or later");
    expect_finding(PANTHOR
                   "rm usr/lib/*/libmali* etc/OpenCL/vendors/*; "
                   "echo libRusticlAbsent.so >etc/OpenCL/vendors/rusticl.icd; "
                   "mkdir -p dev/dri lib/firmware/arm/mali/arch10.8; touch dev/dri/renderD128; "
                   "mv lib/firmware/*.bin lib/firmware/arm/mali/arch10.8",
                   1, "Mesa may be too old", "Mesa 24.1 is the first");
    toy_use_mali("rusticl", "old-mesa");
    expect_finding("true", 0, "Mesa 25.0.7-2 does not use", "-t trixie-backports");
}

Test(doctor, finds_an_nvidia_driver_without_its_vendor_file) {
    g_setenv("OCL_ICD_VENDORS", "board/etc/OpenCL/vendors", TRUE);
    expect_finding(
        "rm -r board/*; mkdir -p board/usr/lib64; touch board/usr/lib64/libnvidia-opencl.so.1", 1,
        "no vendor file such as nvidia.icd", "sudo tee /etc/OpenCL/vendors/nvidia.icd");
}

Test(doctor, explains_broken_drivers) {
    toy_use_mali("g6p0", "listing");
    expect_finding("true", 1, "listing OpenCL devices failed: Aborted", "update mali_csffw.bin");
    toy_use_mali("g6p0", "nameless");
    expect_finding("true", 1, "does not give its name (opencl:0, error -6)", "kernel driver");
}

Test(doctor, only_warns_of_governors) {
    toy_use_mali("rusticl", "");
    expect_finding("echo simple_ondemand > board/sys/class/devfreq/fb000000.gpu/governor", 0,
                   "the GPU governor is simple_ondemand", "echo performance | sudo tee");
    board_create();
    const char *healthy = shell_ok("tune doctor --json");
    cr_assert(strstr(healthy, "opencl:0 is Mali-G610") && !strstr(healthy, "warning"), "%s",
              healthy);
    shell_fails(1, "found 1 problem", "tune doctor --cc no-such-cc");
}
