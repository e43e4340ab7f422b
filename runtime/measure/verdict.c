#include "runtime/measure/verdict.h"

const char *verdict_name(Verdict verdict) {
    static const char *const names[] = {"ok",    "compile", "launch", "wrong",
                                        "crash", "timeout", "slow",   "declined"};
    return names[verdict];
}
