/* A layout: whether it can run, and how it is asked for. */
#include "planners/llm_run.h"

const char *const tp_recompute_names[] = {"none", "selective", "full", NULL};
const char *const tp_shard_names[] = {"none", "zero1", "zero2", "fsdp", "hsdp", NULL};
const char *const tp_attention_names[] = {"flash", "tuned", "plain", "flash2", NULL};

const char *tp_layout_obstacle(const tp_llm_run *run, const tp_llm_layout *layout)
{
    const tp_llm_model *model = &run->model;

    if (model->heads % layout->tp && !run->split_rows)
        return "--tp must divide the attention heads";
    if ((double)layout->pp * layout->interleave > model->layers + 2 || layout->pp > model->layers)
        return "--pp times --interleave is more than there are layers";
    if (layout->interleave > 1 && layout->pp == 1)
        return "--interleave needs a pipeline; give --pp too";
    if (layout->ep > 1 && (!model->experts || model->experts % layout->ep))
        return "--ep must divide the experts";
    if (layout->tp * layout->cp * layout->dp % layout->ep)
        return "--ep must divide the GPUs of a pipeline stage";
    if (run->serving)
        return NULL;
    if (layout->cp > run->sequence)
        return "--cp is more than a sequence has tokens";
    if (run->global_batch && (double)layout->dp * layout->micro_batch > run->global_batch)
        return "the batch is too small to give each replica a micro-batch; raise --global-batch";
    return NULL;
}

tp_workload tp_pinned_workload(const tp_workload *workload, const tp_llm_estimate *estimate)
{
    const tp_llm_layout *layout = &estimate->layout;
    tp_workload pinned = *workload;

    pinned.llm.tp = layout->tp;
    pinned.llm.pp = layout->pp;
    pinned.llm.ep = layout->ep;
    pinned.llm.attention = tp_attention_names[layout->attention];
    if (tp_serves(&workload->llm))
        return pinned;
    pinned.llm.cp = layout->cp;
    pinned.llm.interleave = layout->interleave;
    pinned.llm.micro_batch = layout->micro_batch;
    pinned.llm.recompute = tp_recompute_names[layout->recompute];
    pinned.llm.shard = tp_shard_names[layout->shard];
    pinned.llm.global_batch = estimate->batch;
    pinned.accumulate = 0;
    return pinned;
}

char *tp_llm_layout_options(const tp_llm_layout *layout, bool serving)
{
    GString *text = g_string_new(NULL);

    g_string_printf(text, "--tp %d --pp %d", layout->tp, layout->pp);
    if (layout->cp > 1)
        g_string_append_printf(text, " --cp %d", layout->cp);
    if (layout->ep > 1)
        g_string_append_printf(text, " --ep %d", layout->ep);
    if (layout->interleave > 1)
        g_string_append_printf(text, " --interleave %d", layout->interleave);
    if (!serving)
        g_string_append_printf(text, " --micro-batch %d --recompute %s --shard %s", layout->micro_batch,
                               tp_recompute_names[layout->recompute], tp_shard_names[layout->shard]);
    if (!serving && layout->attention != TP_ATTENTION_FLASH)
        g_string_append_printf(text, " --attention %s", tp_attention_names[layout->attention]);
    return g_string_free(text, false);
}
