#include "planners/llm_constants.h"

#include "topo/section.h"

#define COMPUTE(member) .offset = offsetof(tp_compute, member)
static const tp_field compute_fields[] = {
    {"targets", TP_FIELD_TEXTS, COMPUTE(targets)},
    {"matrix_efficiency", TP_FIELD_NUMBER, COMPUTE(matrix_efficiency)},
    {"tuned_attention_efficiency", TP_FIELD_NUMBER, COMPUTE(tuned_attention_efficiency)},
    {"flash2_attention_efficiency", TP_FIELD_NUMBER, COMPUTE(flash2_attention_efficiency)},
    {"early_attention_efficiency", TP_FIELD_NUMBER, COMPUTE(early_attention_efficiency)},
    {"grouped_depth", TP_FIELD_NUMBER, COMPUTE(grouped_depth)},
    {"measured", TP_FIELD_FLAG, COMPUTE(measured)},
    {0},
};
static const tp_section computes = {"compute", "family of GPUs", sizeof(tp_compute), compute_fields};

#define NUMBER(member) TP_FIELD_NUMBER, .offset = offsetof(tp_llm_constants, member)
static const tp_field transformer_fields[] = {
    {"fp32_efficiency", NUMBER(fp32_efficiency)},
    {"fp8_efficiency", NUMBER(fp8_efficiency)},
    {"memory_efficiency", NUMBER(memory_efficiency)},
    {"kernel_us", NUMBER(kernel_seconds), .scale = TP_MICRO},
    {"other_kernels", NUMBER(other_kernels)},
    {"host_ms", NUMBER(host_seconds), .scale = 1e-3},
    {"routing_host_ms", NUMBER(routing_host_seconds), .scale = 1e-3},
    {"ramp_depth", NUMBER(ramp_depth)},
    {"ramp_tokens", NUMBER(ramp_tokens)},
    {"softmax_depth", NUMBER(softmax_depth)},
    {"hidden_passes", NUMBER(hidden_passes)},
    {"inner_passes", NUMBER(inner_passes)},
    {"score_passes", NUMBER(score_passes)},
    {"logit_passes", NUMBER(logit_passes)},
    {"routing_passes", NUMBER(routing_passes)},
    {"cast_passes", NUMBER(cast_passes)},
    {"optimizer_bytes", NUMBER(optimizer_bytes)},
    {"bucket_million", NUMBER(bucket_parameters), .scale = 1e6},
    {"tensor_hidden_share", NUMBER(tensor_hidden_share)},
    {"expert_hidden_share", NUMBER(expert_hidden_share)},
    {"interference_share", NUMBER(interference_share)},
    {"jitter", NUMBER(jitter)},
    {"usable_share", NUMBER(usable_share)},
    {0},
};
static const tp_section transformers = {"transformers", "kind of model", sizeof(tp_llm_constants),
                                        transformer_fields};

const tp_compute *tp_compute_of(const tp_catalog *catalog, const tp_gpu_model *gpu)
{
    const GPtrArray *families = tp_section_entries(catalog, &computes);
    guint index = families->len - 1;

    while (index > 0 && !g_strv_contains(((const tp_compute *)families->pdata[index])->targets, gpu->target))
        index--;
    return families->pdata[index];
}

const tp_llm_constants *tp_catalog_llm_constants(const tp_catalog *catalog)
{
    return tp_section_entries(catalog, &transformers)->pdata[0];
}
