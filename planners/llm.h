/* Large language models, trained or served on many GPUs. Part of the public interface, by way of planners.h.
 * Seconds and bytes. */
#pragma once

#include "collectives/collectives.h"

struct tp_workload;

/* The shape of a decoder-only transformer. */
typedef struct {
    const char *slug; /* NULL unless it is from the catalog */
    const char *title;
    const char *const *names;
    int layers, hidden, vocabulary;
    int heads, kv_heads;
    int head_size;  /* of queries and keys */
    int value_size; /* 0: the same */
    int ffn;
    bool gated;    /* three matrices in a feed-forward block, not two */
    bool tied;     /* the output layer is the embedding */
    bool classic;  /* biases and dropout, as in GPT-2 */
    int positions; /* learned position embeddings */

    int experts, active_experts, expert_ffn;
    int shared_ffn;   /* of the experts that every token visits, together */
    int dense_layers; /* of a model with experts: those without */

    bool gated_attention;
    int query_rank, kv_rank, rope_size;           /* of latent attention */
    int selected_tokens, index_heads, index_size; /* of sparse attention */
    int window, windowed_layers;                  /* of sliding-window attention */
    int window_kv_heads, window_head_size;        /* 0: as in the other layers */
    int linear_layers, linear_key_heads, linear_value_heads, linear_head_size;

    int sequence;        /* in training, by default; may be 0 */
    double batch_tokens; /* likewise */

    /* As it is published for serving */
    double weight_bits;    /* 0 unless it is quantized */
    bool wide_attention;   /* its attention is not */
    const char *precision; /* "fp8" when its activations are too; or NULL */
} tp_llm_model;

/* Reads a Hugging Face config.json, or the one in a folder. The model holds nothing that needs to be freed.
 */
bool tp_llm_read_config(const char *source, tp_llm_model *model, tp_error *error);

double tp_llm_parameters(const tp_llm_model *model);

/* Those that one token meets. */
double tp_llm_active_parameters(const tp_llm_model *model);

/* Of training on one token, forward and backward, with causal attention and without recomputation. */
double tp_llm_token_flops(const tp_llm_model *model, int sequence);

/* What the user says about a large model's run, as typed. NULL and 0 say nothing. Without `tp` and `pp`,
 * whatever is left open of the layout is searched. */
typedef struct {
    const tp_llm_model *shape; /* in place of the catalog's; the workload's `model` then only names it */
    int tp, pp, cp, ep, interleave;
    int global_batch, micro_batch, sequence;
    const char *recompute, *shard, *attention;
    tp_tristate sequence_parallel;

    bool serve;
    int prompt, generate; /* tokens of a request */
    int requests;         /* at once, on the whole job; by default, as many as fit */
    double weight_bits, cache_bits;
    const char *split;

    /* For a caller that compares many systems: tokens a second at or below which tp_llm_best need not tell
     * layouts apart, which makes it quicker. */
    double least_rate;
} tp_llm_options;

typedef enum { TP_RECOMPUTE_NONE, TP_RECOMPUTE_SELECTIVE, TP_RECOMPUTE_FULL } tp_recompute;

/* HSDP is FSDP within each node or NVLink domain, which sum their gradients once a step. */
typedef enum { TP_SHARD_NONE, TP_SHARD_ZERO1, TP_SHARD_ZERO2, TP_SHARD_FSDP, TP_SHARD_HSDP } tp_shard;

/* Plain attention stores its scores, and flash attention does not. Tuned flash kernels are the current ones;
 * FlashAttention-2 uses nothing that GPUs have gained since the A100. */
typedef enum { TP_ATTENTION_FLASH, TP_ATTENTION_TUNED, TP_ATTENTION_PLAIN, TP_ATTENTION_FLASH2 } tp_attention;

/* Each ends with NULL. */
extern const char *const tp_recompute_names[];
extern const char *const tp_shard_names[];
extern const char *const tp_attention_names[];

/* Ranks count through tp first, then cp, dp and pp, whose product is the job's GPUs. Experts are spread over
 * `ep` neighbouring ranks of one stage. In serving, `dp` counts the replicas, and comes after pp unless they
 * share experts. */
typedef struct {
    int tp, cp, dp, pp, ep;
    int interleave;
    int micro_batch;
    tp_recompute recompute;
    tp_shard shard;
    tp_attention attention;
} tp_llm_layout;

/* Where the time goes. Communication counts as far as computing does not hide it. */
typedef enum {
    TP_TIME_COMPUTE,
    TP_TIME_RECOMPUTE,
    TP_TIME_OPTIMIZER,
    TP_TIME_BUBBLE, /* with the wait for the slowest stage */
    TP_TIME_STRAGGLERS,
    TP_TIME_TENSOR, /* the first kind of communication */
    TP_TIME_CONTEXT,
    TP_TIME_EXPERT,
    TP_TIME_PIPELINE,
    TP_TIME_DATA,
    TP_LLM_TIMES,
} tp_llm_time;

typedef enum {
    TP_MEMORY_WEIGHTS,
    TP_MEMORY_GRADIENTS,
    TP_MEMORY_OPTIMIZER,
    TP_MEMORY_ACTIVATIONS,
    TP_MEMORY_KV_CACHE,
    TP_LLM_MEMORIES,
} tp_llm_memory;

typedef struct {
    tp_llm_layout layout;
    double step_seconds;          /* of training; in serving, of one request from start to end under load */
    double seconds[TP_LLM_TIMES]; /* its parts */
    double tokens_per_second;     /* of the whole job: trained on, or generated */
    double mfu;        /* the model's FLOPs, as a share of the GPUs' dense peak at this precision */
    double efficiency; /* against one GPU with memory enough, which does the same work without talking */
    double memory;     /* on the fullest GPU */
    double bytes[TP_LLM_MEMORIES];
    double usable_memory;
    bool fits;
    int batch; /* sequences in a step, or requests at once, on the whole job */

    /* Of serving */
    double prefill_seconds, decode_seconds; /* to a lone request's first token, and for each further one */
    double loaded_decode_seconds;           /* for each token under load, with others' prefills */
} tp_llm_estimate;

/* The layout that is given, or else the one with the most tokens a second that fits; if none fits, the one
 * that needs the least memory. It is the cheap way to ask: tp_scale adds runners-up, findings and
 * assumptions. Where layouts fit but none beats `least_rate`, `best` has `fits` and no tokens. */
bool tp_llm_best(const tp_job *job, const struct tp_workload *workload, tp_llm_estimate *best,
                 tp_error *error);

/* As options, such as "--tp 8 --pp 4 --micro-batch 1". To be released with free(). */
char *tp_llm_layout_options(const tp_llm_layout *layout, bool serving);
