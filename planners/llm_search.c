/* Branch and bound. Laying groups on the graph is what costs, so each layout is first timed with free
 * communication, and priced only while it may still be among the best. */
#include "planners/llm_search.h"

#include "topo/error.h"
#include "topo/sorting.h"

#include <math.h>

/* The search's range. docs/large-models.md states it. */
enum { MICRO_BATCH_SIZES = 7, MOST_INTERLEAVE = 16, LEAST_CONTEXT_TOKENS = 1024 };

/* Of layouts within this of each other, the one that comes first stays. */
static const double tie = 1 + 1e-9;

/* A layer's work on one micro-batch. It has no tokens until it is needed. */
typedef struct {
    tp_llm_work work;
    double talk[TP_RECOMPUTE_FULL + 1]; /* see tp_layer_talk; 0 until it is priced */
} layer_work;

/* For one choice of tp, cp and ep, by micro-batch and by whether the sequence is split. Pipelines of all
 * depths share it. */
typedef struct {
    layer_work entries[MICRO_BATCH_SIZES][2];
} work_table;

/* A choice of all five degrees */
typedef struct {
    tp_llm_layout layout;
    work_table *works;
    double bound; /* on its tokens a second */
} degrees;

typedef struct {
    const tp_llm_run *run;
    tp_groups *groups;        /* NULL while bounds are taken */
    GArray *candidates;       /* degrees */
    GPtrArray *tables;        /* work_table * */
    double least_rate;        /* tokens a second, as the caller asks */
    double to_beat;           /* and as the layouts so far do */
    tp_llm_estimate best;     /* of the degrees at hand; without tokens until one beats that */
    tp_llm_estimate smallest; /* of those tried; without memory until there is one */
} search;

static bool wins(const search *state, const tp_llm_work *work, tp_prices prices, tp_llm_estimate *estimate)
{
    if (!estimate->fits)
        return false;
    tp_fill_times(state->run, work, prices, estimate);
    return estimate->tokens_per_second > state->to_beat * tie;
}

static void keep(search *state, const tp_llm_estimate *estimate)
{
    state->best = *estimate;
    state->to_beat = estimate->tokens_per_second;
}

/* It needs the least memory, and is the fastest while replicas talk for free. Frameworks do not shard
 * gradients or weights under a pipeline, whose micro-batches would each pay for it. */
static tp_shard fullest_sharding(const tp_llm_run *run, const tp_llm_layout *layout)
{
    if (!run->open_shard)
        return run->given.shard;
    if (layout->cp * layout->dp == 1)
        return TP_SHARD_NONE;
    return layout->pp == 1 ? TP_SHARD_FSDP : TP_SHARD_ZERO1;
}

/* `layout` has the fullest sharding, which bounds the others. */
static void try_shardings(search *state, const tp_llm_work *work, tp_llm_layout layout)
{
    const tp_llm_run *run = state->run;
    tp_shard last = run->open_shard && layout.shard == TP_SHARD_FSDP ? TP_SHARD_HSDP : layout.shard;
    tp_llm_estimate estimate;

    tp_start_estimate(run, work, &layout, &estimate);
    if (!wins(state, work, (tp_prices){NULL, NULL}, &estimate) ||
        (state->groups && !wins(state, work, (tp_prices){state->groups, NULL}, &estimate)))
        return;
    if (!state->groups || run->serving) {
        keep(state, &estimate);
        return;
    }
    for (layout.shard = run->open_shard ? TP_SHARD_NONE : last; layout.shard <= last; layout.shard++) {
        tp_start_estimate(run, work, &layout, &estimate);
        if (wins(state, work, (tp_prices){state->groups, state->groups}, &estimate))
            keep(state, &estimate);
    }
}

/* With the layer's exchanges free, unless they have been priced. */
static bool has_the_ceiling(const search *state, const layer_work *layer, const tp_llm_layout *layout)
{
    return tp_training_ceiling(state->run, layout, &layer->work, layer->talk[layout->recompute]) >
           state->to_beat;
}

/* The layer's exchanges are priced only once its ceiling leaves a layout in the running. */
static bool may_win(const search *state, layer_work *layer, const tp_llm_layout *layout)
{
    double *talk = &layer->talk[layout->recompute];
    bool may = has_the_ceiling(state, layer, layout);
    if (!may || *talk > 0 || !state->groups)
        return may;

    *talk = tp_layer_talk(state->run, layout, &layer->work, state->groups);
    return has_the_ceiling(state, layer, layout);
}

/* The micro-batches must fill an interleaved pipeline. More chunks have the higher ceiling. */
static int most_interleave(const tp_llm_run *run, const tp_llm_layout *layout)
{
    bool open = !run->given.interleave && layout->pp > 1 && tp_micro_batches(run, layout) >= layout->pp;

    return open ? MIN(tp_stage_layers(run, layout), MOST_INTERLEAVE) : layout->interleave;
}

/* From `most` chunks down. A stage must cut into equal ones. */
static void try_schedules(search *state, layer_work *layer, tp_llm_layout layout, int most)
{
    const tp_llm_run *run = state->run;
    int layers = tp_stage_layers(run, &layout);
    int least = layout.interleave;

    for (layout.interleave = most; layout.interleave >= least; layout.interleave--) {
        if (most > least && (layers % layout.interleave || tp_layout_obstacle(run, &layout)))
            continue;
        if (!run->serving && !may_win(state, layer, &layout))
            return;
        try_shardings(state, &layer->work, layout);
    }
}

/* False when the micro-batch is found too large for the memory. Once something fits, that is asked only of
 * layouts that may win. */
static bool try_micro_batch(search *state, layer_work *layer, const tp_llm_layout *layout)
{
    const tp_llm_run *run = state->run;
    tp_llm_layout finest = *layout;
    tp_llm_estimate leanest;

    finest.interleave = most_interleave(run, layout);
    if (state->smallest.fits && !run->serving && !has_the_ceiling(state, layer, &finest))
        return true;

    tp_start_estimate(run, &layer->work, layout, &leanest);
    if (state->smallest.memory == 0 || leanest.memory < state->smallest.memory)
        state->smallest = leanest;
    if (leanest.fits)
        try_schedules(state, layer, *layout, finest.interleave);
    return leanest.fits;
}

/* Each size takes more memory than the last. */
static void try_micro_batches(search *state, work_table *works, tp_llm_layout layout)
{
    const tp_llm_run *run = state->run;

    for (int doublings = 0; doublings < (run->given.micro_batch ? 1 : MICRO_BATCH_SIZES); doublings++) {
        layer_work *layer = &works->entries[doublings][tp_splits_sequence(run, &layout)];
        gint64 together = (gint64)layout.dp * layout.micro_batch;
        if (doublings && (run->rounds_batch ? run->global_batch < together : run->global_batch % together))
            return;

        if (layer->work.tokens == 0)
            layer->work = tp_work_of(run, &layout);
        if (!try_micro_batch(state, layer, &layout))
            return;
        layout.micro_batch = 2 << doublings;
    }
}

static void try_degrees(search *state, const degrees *tried, double to_beat)
{
    const tp_llm_run *run = state->run;
    tp_llm_layout layout = tried->layout;

    state->to_beat = to_beat;
    state->best.tokens_per_second = 0;
    layout.shard = fullest_sharding(run, &layout);
    for (layout.recompute = TP_RECOMPUTE_NONE; layout.recompute <= TP_RECOMPUTE_FULL; layout.recompute++) {
        bool spares_memory = !run->flash || layout.recompute != TP_RECOMPUTE_SELECTIVE;
        if (run->open_recompute ? spares_memory : layout.recompute == run->given.recompute)
            try_micro_batches(state, tried->works, layout);
    }
}

static void bound_pipelines(search *state, tp_llm_layout layout)
{
    const tp_llm_run *run = state->run;
    int rest = run->gpus / layout.tp / layout.cp;
    work_table *works = g_new0(work_table, 1);

    g_ptr_array_add(state->tables, works);
    for (layout.pp = 1; layout.pp <= MIN(run->model.layers, rest); layout.pp++) {
        layout.dp = rest / layout.pp;
        if (rest % layout.pp || tp_layout_obstacle(run, &layout))
            continue;

        degrees tried = {layout, works, 0};
        try_degrees(state, &tried, state->least_rate);
        tried.bound = state->best.tokens_per_second;
        if (tried.bound > 0)
            g_array_append_val(state->candidates, tried);
    }
}

static void bound_experts(search *state, tp_llm_layout layout)
{
    int given = state->run->given.ep;
    int experts = MAX(state->run->model.experts, 1);

    for (layout.ep = MAX(given, 1); layout.ep <= (given ? given : experts); layout.ep++)
        if (given || layout.ep == 1 || (experts % layout.ep == 0 && layout.ep % layout.tp == 0))
            bound_pipelines(state, layout);
}

static bool splits_heads_evenly(const tp_llm_run *run, int tp)
{
    return run->split_rows ||
           (run->model.heads % tp == 0 && (run->model.kv_heads % tp == 0 || tp % run->model.kv_heads == 0));
}

static bool may_split_context(const tp_llm_run *run, int cp)
{
    if (run->given.cp)
        return cp == run->given.cp;
    return cp == 1 ||
           (run->flash && run->sequence % (2 * cp) == 0 && run->sequence / cp >= LEAST_CONTEXT_TOKENS);
}

static int higher_bound_first(gconstpointer a, gconstpointer b)
{
    return tp_compare_doubles(&((const degrees *)b)->bound, &((const degrees *)a)->bound);
}

static void bound_all(search *state)
{
    const tp_llm_run *run = state->run;
    int most_cp = MAX(run->given.cp, MAX(1, run->sequence / LEAST_CONTEXT_TOKENS));
    tp_llm_layout layout = {.interleave = MAX(run->given.interleave, 1),
                            .micro_batch = MAX(run->given.micro_batch, 1),
                            .attention = run->given.attention};

    for (layout.tp = 1; layout.tp <= MIN(run->model.heads, run->gpus); layout.tp++) {
        if (run->gpus % layout.tp || !splits_heads_evenly(run, layout.tp))
            continue;
        for (layout.cp = 1; layout.cp <= most_cp; layout.cp++)
            if (run->gpus / layout.tp % layout.cp == 0 && may_split_context(run, layout.cp))
                bound_experts(state, layout);
    }
    g_array_sort(state->candidates, higher_bound_first);
}

static int insert(const tp_llm_estimate *found, tp_llm_estimate *layouts, int count, int most)
{
    int place = MIN(count, most - 1);

    for (; place > 0 && layouts[place - 1].tokens_per_second * tie < found->tokens_per_second; place--)
        layouts[place] = layouts[place - 1];
    layouts[place] = *found;
    return MIN(count + 1, most);
}

static int rank_candidates(search *state, tp_llm_estimate *layouts, int most)
{
    int count = 0;

    for (guint i = 0; i < state->candidates->len; i++) {
        const degrees *candidate = &g_array_index(state->candidates, degrees, i);
        double to_beat = count == most ? layouts[most - 1].tokens_per_second : state->least_rate;
        if (candidate->bound <= to_beat)
            break;
        try_degrees(state, candidate, to_beat);
        if (state->best.tokens_per_second > 0)
            count = insert(&state->best, layouts, count, most);
    }
    for (int i = 0; i < count; i++)
        tp_finish_estimate(state->run, state->groups, &layouts[i]);
    return count;
}

static int answer_with(const tp_llm_run *run, tp_groups *groups, const tp_llm_layout *layout,
                       tp_llm_estimate *answer, tp_error *error)
{
    *answer = tp_estimate_layout(run, groups, layout);
    if (isfinite(answer->step_seconds))
        return 1;
    *error = *tp_groups_error(groups);
    return 0;
}

int tp_find_layouts(const tp_llm_run *run, tp_groups *groups, double least_rate, tp_llm_estimate *layouts,
                    int most, tp_error *error)
{
    if (!run->searched)
        return answer_with(run, groups, &run->given, layouts, error);

    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(degrees));
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(g_free);
    search state = {.run = run, .candidates = candidates, .tables = tables, .least_rate = least_rate};

    bound_all(&state);
    state.groups = groups;
    int count = rank_candidates(&state, layouts, most);
    if (count > 0)
        return count;

    if (state.smallest.memory == 0)
        return tp_fail(error,
                       "no layout divides the model and its batch among %d GPUs; raise --global-batch, leave "
                       "more of the layout open, or change the job with --gpus or --nodes",
                       run->gpus);
    if (state.smallest.fits && least_rate > 0) {
        layouts[0] = state.smallest;
        return 1;
    }
    return answer_with(run, groups, &state.smallest.layout, layouts, error);
}

bool tp_llm_best(const tp_job *job, const tp_workload *workload, tp_llm_estimate *best, tp_error *error)
{
    g_autoptr(tp_groups) groups = tp_groups_new(job);
    tp_llm_run run;

    return tp_llm_run_init(&run, job, workload, error) &&
           tp_find_layouts(&run, groups, workload->llm.least_rate, best, 1, error) > 0;
}
