/* The memory of the fullest GPU. Training's state follows Rajbhandari et al., "ZeRO" (2020), and its
 * activations Korthikanti et al., "Reducing Activation Recomputation in Large Transformer Models" (2022). */
#include "planners/llm_step.h"

#include <math.h>
#include <string.h>

/* Serving engines take no more requests for each GPU by default, and work through prompts in such chunks. */
enum { MOST_REQUESTS = 256, PREFILL_CHUNK = 8192 };

/* How many of the replicas shard together. With HSDP, they are the most that divide an island evenly. */
static int count_shards(const tp_llm_run *run, tp_shard shard, tp_grouping replicas)
{
    if (shard != TP_SHARD_HSDP)
        return shard == TP_SHARD_NONE ? 1 : replicas.size;

    int shards = MAX(1, run->island_gpus / replicas.stride);
    while (shards > 1 && (replicas.size % shards || run->island_gpus % (shards * replicas.stride)))
        shards--;
    return shards;
}

static tp_holding holding(const tp_llm_run *run, const tp_llm_layout *layout, tp_grouping replicas,
                          double layer, double embeddings)
{
    int shards = count_shards(run, layout->shard, replicas);

    return (tp_holding){layer,
                        tp_stage_layers(run, layout) * layer + embeddings,
                        {replicas.stride, shards},
                        {replicas.stride * shards, replicas.size / shards}};
}

void tp_list_holdings(const tp_llm_run *run, const tp_llm_layout *layout, const tp_parameter_count *count,
                      tp_holding holdings[2])
{
    double embeddings = count->embedding * tp_stage_embeddings(run, layout);
    double spread = layout->ep > 1 ? count->routed : 0;
    tp_grouping replicas = tp_grouping_of(run, layout, TP_TIME_DATA);

    holdings[0] = holding(run, layout, replicas, count->shared + count->routed - spread, embeddings);
    holdings[1] = holding(run, layout,
                          (tp_grouping){layout->ep, replicas.stride * replicas.size / layout->ep}, spread, 0);
}

static double sum_of(const double bytes[TP_LLM_MEMORIES])
{
    double sum = 0;

    for (int part = 0; part < TP_LLM_MEMORIES; part++)
        sum += bytes[part];
    return sum;
}

static void total(const tp_llm_run *run, tp_llm_estimate *estimate)
{
    estimate->memory = sum_of(estimate->bytes);
    estimate->usable_memory = run->gpu.memory * run->constants->usable_share;
    estimate->fits = estimate->memory <= estimate->usable_memory;
}

/* Adam keeps two moments, and 32-bit weights where the others are narrower. What is sharded is also whole for
 * the layers at work. */
static void add_state(const tp_llm_run *run, tp_shard shard, const tp_holding *held, double parameters,
                      double *bytes)
{
    double own = parameters / held->shards.size;
    double at_work = MIN(parameters, own + 2 * held->layer);

    bytes[TP_MEMORY_WEIGHTS] += run->width * (shard >= TP_SHARD_FSDP ? at_work : parameters);
    bytes[TP_MEMORY_GRADIENTS] +=
        MAX(run->gradient_width, run->width) * (shard >= TP_SHARD_ZERO2 ? at_work : parameters);
    bytes[TP_MEMORY_OPTIMIZER] += (run->width < 4 ? 12 : 8) * own;
}

/* For one micro-batch in one layer */
typedef struct {
    double input;  /* all that full recomputation keeps */
    double scores; /* what selective recomputation drops */
    double rest;
} activations;

static activations layer_activations(const tp_llm_run *run, const tp_llm_layout *layout,
                                     const tp_llm_work *work)
{
    const tp_llm_model *model = &run->model;
    const tp_layer_widths *widths = &work->widths;
    double hidden = work->tokens * model->hidden / (tp_splits_sequence(run, layout) ? layout->tp : 1);
    double copies =
        tp_expert_share(model) * model->active_experts * model->hidden / (layout->ep > 1 ? layout->tp : 1);
    double inner = widths->queries + widths->keys_and_values + widths->attended +
                   (2 + model->gated) * widths->feed_forward + copies;
    double scores = run->flash ? 0 : work->tokens * run->sequence * model->heads / layout->tp;

    /* An FP8 product keeps its input as it multiplied it, in one byte: the two norms' outputs, the experts'
     * copies and the feed-forward block's result. */
    double narrowed =
        run->precision == TP_FP8 ? 2 * hidden + work->tokens * (widths->feed_forward + copies) : 0;

    /* Dropout keeps a byte of mask for each number, and in attention its output too. */
    return (activations){
        .input = hidden * run->width,
        .scores = scores * (run->width + model->classic * (run->width + 1)),
        .rest = hidden * (3 * run->width + 2 * model->classic) + work->tokens * inner * run->width -
                narrowed * (run->width - 1),
    };
}

/* Of a stage with so many layers, and parameters in its embeddings. */
static void add_stage_state(const tp_llm_run *run, tp_shard shard, const tp_holding held[2], int layers,
                            double embeddings, double *bytes)
{
    add_state(run, shard, &held[0], layers * held[0].layer + embeddings, bytes);
    add_state(run, shard, &held[1], layers * held[1].layer, bytes);
}

/* The micro-batches whose activations a stage holds at once. */
static double in_flight(const tp_llm_layout *layout, int batches, int stage)
{
    double ahead = layout->interleave > 1 ? (layout->pp - 1.0 - 2 * stage) / layout->interleave : -stage;

    return MIN(batches, layout->pp + ahead);
}

/* The first stage holds the most micro-batches, and the last one the logits. Where those two have fewer
 * layers, the second may be the fullest. */
void tp_training_memory(const tp_llm_run *run, const tp_llm_work *work, tp_llm_estimate *estimate)
{
    const tp_llm_layout *layout = &estimate->layout;
    activations layer = layer_activations(run, layout, work);
    double whole = layer.input + layer.scores + layer.rest;
    double kept = (double[]){whole, whole - layer.scores, layer.input}[layout->recompute];
    double logits = 4 * work->tokens * run->model.vocabulary / layout->tp;
    int batches = tp_micro_batches(run, layout);
    int layers = tp_stage_layers(run, layout);
    int end_layers = layers - tp_first_stage_is_short(run, layout);
    double in_first = in_flight(layout, batches, 0) * end_layers * kept;
    double in_last = in_flight(layout, batches, layout->pp - 1) * end_layers * kept + logits;
    tp_holding held[2];

    tp_list_holdings(run, layout, &work->parameters, held);
    add_stage_state(run, layout->shard, held, end_layers,
                    work->parameters.embedding * tp_stage_embeddings(run, layout), estimate->bytes);
    estimate->bytes[TP_MEMORY_ACTIVATIONS] = MAX(in_first, in_last) + whole - kept;
    if (end_layers < layers) {
        double second[TP_LLM_MEMORIES] = {[TP_MEMORY_ACTIVATIONS] =
                                              in_flight(layout, batches, 1) * layers * kept + whole - kept};
        add_stage_state(run, layout->shard, held, layers, 0, second);
        if (sum_of(second) > sum_of(estimate->bytes))
            memcpy(estimate->bytes, second, sizeof second);
    }
    total(run, estimate);
}

static double request_bytes(const tp_llm_run *run, const tp_llm_layout *layout)
{
    tp_mixer mixers[TP_MOST_MIXERS];
    int count = tp_layer_mixers(&run->model, layout->tp, mixers);
    double bytes = 0;

    for (const tp_mixer *mixer = mixers; mixer < mixers + count; mixer++)
        bytes += mixer->share * tp_cache_bytes(mixer, (double)run->prompt + run->generate, run->cache_width);
    return bytes * tp_stage_layers(run, layout);
}

void tp_serving_memory(const tp_llm_run *run, tp_llm_estimate *estimate)
{
    const tp_llm_model *model = &run->model;
    const tp_llm_layout *layout = &estimate->layout;
    tp_parameter_count count = tp_count_parameters(model, layout->tp, layout->ep);
    tp_layer_widths widths = tp_widths_of(model, layout->tp);
    double layer = count.attention * run->attention_width +
                   (count.shared - count.attention + count.routed) * run->weight_width;
    double request = request_bytes(run, layout);

    estimate->bytes[TP_MEMORY_WEIGHTS] =
        tp_stage_layers(run, layout) * layer +
        tp_stage_embeddings(run, layout) * count.embedding * run->output_width;
    estimate->bytes[TP_MEMORY_ACTIVATIONS] = MIN(run->prompt, PREFILL_CHUNK) * run->width *
                                             (4.0 * model->hidden + (2 + model->gated) * widths.feed_forward);
    total(run, estimate);

    /* An engine lets a request wait until the cache has room for it. */
    double room = fmax(1, floor((estimate->usable_memory - estimate->memory) / request));
    double wanted = run->requests ? ceil((double)run->requests / layout->dp)
                                  : (double)MOST_REQUESTS * layout->tp * layout->pp;
    double each = run->requests && run->none_may_wait ? wanted : fmin(wanted, room);
    estimate->batch = (int)fmin(each * layout->dp, run->requests ? run->requests : G_MAXINT);
    estimate->bytes[TP_MEMORY_KV_CACHE] = each * request;
    total(run, estimate);
}
