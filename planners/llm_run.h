/* A large model's workload with everything but the layout filled in, for one job's GPUs. */
#pragma once

#include "collectives/job.h"
#include "planners/llm_constants.h"
#include "planners/llm_model.h"
#include "planners/planners.h"
#include "planners/precision.h"
#include "planners/workload.h"

typedef struct {
    const tp_llm_constants *constants;
    const tp_compute *compute;
    tp_llm_model model;
    tp_gpu_model gpu; /* the slowest, with the least memory of any */
    bool mixed;       /* the GPUs are not all alike */
    int gpus;
    int island_gpus; /* of a node, or of an NVLink domain */
    bool line_rate;

    tp_precision precision;
    double width;           /* bytes of an activation */
    double weight_width;    /* and of a weight in the layers' matrices, as they are multiplied */
    double attention_width; /* the same in attention */
    double output_width;    /* and in the embedding and the output layer */
    double cache_width;
    double gradient_width;
    bool flash;
    bool early_attention; /* by the first generation of flash kernels */
    bool overlap;
    tp_tristate sequence_parallel;
    int sequence;
    int global_batch;  /* 0 when each replica takes `accumulate` micro-batches */
    bool rounds_batch; /* down to whole micro-batches, since nobody asked for it */
    int accumulate;

    bool serving;
    bool split_rows;
    int prompt, generate, requests;
    bool none_may_wait; /* a layout fits only if its cache holds all the requests */

    bool searched;
    tp_llm_layout given; /* 0 where a number is open */
    bool open_recompute, open_shard;
} tp_llm_run;

bool tp_llm_run_init(tp_llm_run *run, const tp_job *job, const tp_workload *workload, tp_error *error);

/* llm_layout.c */

/* Why the layout cannot run, as a message; or NULL when it can. */
const char *tp_layout_obstacle(const tp_llm_run *run, const tp_llm_layout *layout);

/* The same workload, with this layout and batch given. */
tp_workload tp_pinned_workload(const tp_workload *workload, const tp_llm_estimate *estimate);

static inline bool tp_splits_sequence(const tp_llm_run *run, const tp_llm_layout *layout)
{
    if (run->sequence_parallel)
        return run->sequence_parallel == TP_YES;
    return !run->serving && (run->flash || layout->recompute != TP_RECOMPUTE_FULL);
}

/* Of the fullest stage */
static inline int tp_stage_layers(const tp_llm_run *run, const tp_llm_layout *layout)
{
    return (run->model.layers + layout->pp - 1) / layout->pp;
}

/* Where the layers do not divide evenly, the stages with the output layer and then the embedding get fewer.
 */
static inline bool tp_first_stage_is_short(const tp_llm_run *run, const tp_llm_layout *layout)
{
    return tp_stage_layers(run, layout) * layout->pp - run->model.layers >= 2;
}

/* On the first stage: the embedding, and without a pipeline the output layer, unless that is the same. */
static inline int tp_stage_embeddings(const tp_llm_run *run, const tp_llm_layout *layout)
{
    return layout->pp == 1 && !run->model.tied ? 2 : 1;
}
