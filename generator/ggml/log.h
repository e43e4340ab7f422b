/* Messages go through ggml's log, so the program shows or hides them as it does ggml's own. */
#ifndef LOG_H
#define LOG_H

#include "ggml-impl.h"

#define LOG_INFO(...) GGML_LOG_INFO("ggml-tuned: " __VA_ARGS__)
#define LOG_WARNING(...) GGML_LOG_WARN("ggml-tuned: " __VA_ARGS__)
#define LOG_ERROR(...) GGML_LOG_ERROR("ggml-tuned: " __VA_ARGS__)

#endif
