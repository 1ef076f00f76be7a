/* The constants of a large model's kernels, from compute.ini and transformers.ini, which say what each means.
 */
#pragma once

#include "topo/catalog.h"

typedef struct {
    const char *slug;
    const char *const *targets;
    double matrix_efficiency;
    double tuned_attention_efficiency;
    double flash2_attention_efficiency;
    double early_attention_efficiency;
    double grouped_depth;
    bool measured;
} tp_compute;

typedef struct {
    const char *slug;
    double fp32_efficiency, fp8_efficiency, memory_efficiency;
    double kernel_seconds, other_kernels;
    double host_seconds, routing_host_seconds;
    double ramp_depth, ramp_tokens, softmax_depth;
    double hidden_passes, inner_passes, score_passes, logit_passes, routing_passes, cast_passes;
    double optimizer_bytes, bucket_parameters;
    double tensor_hidden_share, expert_hidden_share, interference_share, jitter;
    double usable_share;
} tp_llm_constants;

const tp_compute *tp_compute_of(const tp_catalog *catalog, const tp_gpu_model *gpu);
const tp_llm_constants *tp_catalog_llm_constants(const tp_catalog *catalog);
