/* The time and memory of one layout. */
#pragma once

#include "planners/llm_groups.h"
#include "planners/llm_kernels.h"

/* Who prices the communication: that within a replica, and that between replicas. Either may be NULL, which
 * makes it free, and the estimate a bound that the real one cannot beat. */
typedef struct {
    tp_groups *within, *between;
} tp_prices;

/* The groups of a kind of communication. */
static inline tp_grouping tp_grouping_of(const tp_llm_run *run, const tp_llm_layout *layout, tp_llm_time kind)
{
    switch (kind) {
    case TP_TIME_TENSOR:
        return (tp_grouping){1, layout->tp};
    case TP_TIME_CONTEXT:
        return (tp_grouping){layout->tp, layout->cp};
    case TP_TIME_EXPERT:
        return (tp_grouping){1, layout->ep};
    case TP_TIME_PIPELINE:
        if (run->serving && layout->ep <= layout->tp)
            return (tp_grouping){layout->tp, layout->pp};
        return (tp_grouping){layout->tp * layout->cp * layout->dp, layout->pp};
    default:
        return (tp_grouping){layout->tp, layout->cp * layout->dp};
    }
}

static inline double tp_total_seconds(const double seconds[TP_LLM_TIMES])
{
    double sum = 0;

    for (int part = 0; part < TP_LLM_TIMES; part++)
        sum += seconds[part];
    return sum;
}

/* What training computes for one micro-batch. It depends on few of a layout's choices, and so serves many. */
typedef struct {
    tp_passes layer, attention, output;
    tp_parameter_count parameters;
    tp_layer_widths widths;
    double tokens; /* of one tensor-parallel group */
} tp_llm_work;

tp_llm_work tp_training_work(const tp_llm_run *run, const tp_llm_layout *layout);

/* A layer with its attention */
static inline tp_passes tp_whole_layer(const tp_llm_work *work)
{
    return (tp_passes){work->layer.forward + work->attention.forward,
                       work->layer.backward + work->attention.backward};
}

/* The micro-batches of the busiest replica. */
static inline int tp_micro_batches(const tp_llm_run *run, const tp_llm_layout *layout)
{
    gint64 together = (gint64)layout->dp * layout->micro_batch;

    if (!run->global_batch)
        return run->accumulate;
    return (int)(run->global_batch / together) + (!run->rounds_batch && run->global_batch % together);
}

/* What a layer's exchanges within a replica add to one micro-batch, whatever the pipeline and the replicas.
 */
double tp_layer_talk(const tp_llm_run *run, const tp_llm_layout *layout, const tp_llm_work *work,
                     tp_groups *groups);

/* Tokens a second that no sharding of this layout can beat, if those exchanges take at least `talk`. */
double tp_training_ceiling(const tp_llm_run *run, const tp_llm_layout *layout, const tp_llm_work *work,
                           double talk);

/* The parameters that a GPU works with, on a stage with the most layers and the embedding. */
typedef struct {
    double layer, stage;
    tp_grouping shards; /* the GPUs that split their state between them */
    tp_grouping copies; /* and those that hold the same part of it */
} tp_holding;

/* Those that every token meets, and then the experts. */
void tp_list_holdings(const tp_llm_run *run, const tp_llm_layout *layout, const tp_parameter_count *count,
                      tp_holding holdings[2]);

/* Each fills in its part of an estimate whose layout is set. The memory comes first, and the latency last. */
void tp_training_memory(const tp_llm_run *run, const tp_llm_work *work, tp_llm_estimate *estimate);
void tp_training_time(const tp_llm_run *run, const tp_llm_work *work, tp_prices prices,
                      tp_llm_estimate *estimate);
void tp_serving_memory(const tp_llm_run *run, tp_llm_estimate *estimate);
void tp_serving_time(const tp_llm_run *run, tp_groups *groups, tp_llm_estimate *estimate);
void tp_serving_latency(const tp_llm_run *run, tp_groups *groups, tp_llm_estimate *estimate);

/* Of a lone request, from start to end. */
static inline double tp_lone_seconds(const tp_llm_run *run, const tp_llm_estimate *estimate)
{
    return estimate->prefill_seconds + (run->generate - 1) * estimate->decode_seconds;
}

/* What a lone request's decoding would gain from a direct All-Reduce that engines do not use; 1 for nothing.
 */
double tp_direct_allreduce_gain(const tp_llm_run *run, tp_groups *groups, const tp_llm_estimate *estimate);
