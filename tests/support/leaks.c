/* PoCL never frees the LLVM passes that it makes for the first kernel that is not in its cache. */
const char *__lsan_default_suppressions(void) {
    return "leak:libpocl\nleak:libLLVM\n";
}
